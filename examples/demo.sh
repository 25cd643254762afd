#!/bin/sh
# Three shops, each with its own daemon and database, find the rules of all their baskets without pooling them.
# Needs `peerd` on the PATH. Arguments go to `peerd mine`, in place of the default threshold.
set -eu
cd "$(dirname "$0")/shops"
[ $# -gt 0 ] || set -- --min-support 3% --min-confidence 60%

shops="north south west"
homes=$(mktemp -d)
daemons=
trap 'kill $daemons 2>/dev/null || true; wait; rm -rf "$homes"' EXIT
trap 'exit 130' INT TERM HUP

free_ports() {
    python3 -c 'import socket; print(*(one.getsockname()[1] for one in [socket.create_server(("127.0.0.1", 0)) for _ in range(3)]))'
}

echo "== Each shop makes a key and a card, and admits the other two by theirs"
ports=$(free_ports)
for shop in $shops; do
    peerd init --home "$homes/$shop" --name "$shop" --address "127.0.0.1:${ports%% *}" --open \
        --set log_level=error >/dev/null
    ports=${ports#* }
done
for shop in $shops; do
    peerd trust --home "$homes/$shop" "$homes"/*/card.toml >/dev/null
    peerd serve --home "$homes/$shop" &
    daemons="$daemons $!"
done

echo "== Each stores its own baskets"
for shop in $shops; do
    peerd health --home "$homes/$shop" --wait 60 >/dev/null
    peerd ingest --home "$homes/$shop" "$shop.csv"
done
echo
peerd status --home "$homes/north"

echo
echo "== North asks all three: peerd mine $*"
cd "$OLDPWD"
peerd mine --home "$homes/north" "$@"
