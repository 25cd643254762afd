#!/bin/sh
# Brings up the three sites of compose.yaml, ingests an example shop at each, and mines. It can be run again.
# Arguments go to `peerd mine`, in place of the default threshold. PEERD_IMAGE names an image that is built already.
set -eu
cd "$(dirname "$0")/.."
[ $# -gt 0 ] || set -- --min-support 3% --min-confidence 60%

export COMPOSE_FILE="${COMPOSE_FILE:-docker/compose.yaml}" COMPOSE_PROJECT_NAME="${COMPOSE_PROJECT_NAME:-peerd}"
if docker compose version >/dev/null 2>&1; then compose="docker compose"; else compose=docker-compose; fi

# Runs a command in a site's container.
at() {
    container=$($compose ps -q "$1")
    shift
    docker exec --interactive "$container" "$@"
}

# Prints a token, unless the site has joined already.
token_for() {
    at north peerd trust </dev/null | grep -q "^Trusts site $1 " || at north peerd invite "$1" </dev/null
}

[ -n "${PEERD_IMAGE:-}" ] || docker build --file docker/Dockerfile --tag peerd .

echo "== North makes its key, which stays on its volume, and starts the mesh"
$compose run --rm -T --entrypoint sh north -c \
    "[ -e /site/card.toml ] || peerd init --name north --address north:7400 --listen 0.0.0.0:7400 --open" </dev/null
$compose up --detach north
at north peerd health --wait 60 </dev/null >/dev/null

echo "== South and west join with a token each. West has no address, and only dials out"
SOUTH_TOKEN=$(token_for south)
WEST_TOKEN=$(token_for west)
export SOUTH_TOKEN WEST_TOKEN
$compose up --detach

echo "== Each stores its own baskets"
for site in north south west; do
    at "$site" peerd health --wait 60 </dev/null >/dev/null
    # A volume from an earlier release has not said whom it shares with.
    at "$site" sh -c "peerd set | grep -q '^sharing' || peerd set sharing=open" </dev/null
    at "$site" peerd ingest --replace --input-format csv - <"examples/shops/$site.csv"
done

echo "== North asks all three: peerd mine $*"
at north peerd mine --wait 1m "$@" </dev/null

echo
echo "The mesh is still up. To stop it: $compose -p $COMPOSE_PROJECT_NAME -f docker/compose.yaml down"
echo "Add --volumes to remove its keys and data too."
