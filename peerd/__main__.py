from peerd.cli.main import run

run()
