"""`inbox run --pr`: one pull request for a run, on GitHub, Gitea or Forgejo."""
