from inbox._cli.main import run

run()
