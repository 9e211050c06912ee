"""The services that take work to merged code: runners, landers, notifiers and the run that leads them."""
