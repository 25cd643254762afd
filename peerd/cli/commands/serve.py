from pathlib import Path

import click

from peerd.cli.site_options import home_at, home_option


@click.command("serve")
@home_option
def command(folder: Path) -> None:
    """Run a site's daemon in the foreground, until SIGTERM or Ctrl-C."""
    from peerd.site.daemon import serve

    serve(home_at(folder))
