#!/bin/sh
# Brings up the three sites of compose.yaml, ingests an example shop at each, and mines. It can be run again.
# Arguments go to `peerd mine`, in place of the default threshold. PEERD_IMAGE names an image that is built already.
set -eu
cd "$(dirname "$0")/.."
[ $# -gt 0 ] || set -- --min-support 3% --min-confidence 60%

export COMPOSE_FILE="${COMPOSE_FILE:-docker/compose.yaml}" COMPOSE_PROJECT_NAME="${COMPOSE_PROJECT_NAME:-peerd}"
if docker compose version >/dev/null 2>&1; then compose="docker compose"; else compose=docker-compose; fi
sites="north south west"

# Runs a command in a site's container.
at() {
    container="${containers#*" $1="}"
    shift
    docker exec --interactive "${container%% *}" "$@"
}

[ -n "${PEERD_IMAGE:-}" ] || docker build --file docker/Dockerfile --tag peerd .

echo "== Each site makes its key, which stays on its volume"
for site in $sites; do
    $compose run --rm -T --entrypoint sh "$site" -c \
        "[ -e /site/card.toml ] || peerd init --name $site --address $site:7400 --listen 0.0.0.0:7400 --open" </dev/null
done
$compose up --detach
containers=
for site in $sites; do
    containers="$containers $site=$($compose ps -q "$site")"
done

echo "== Each admits the others by their public cards, and stores its own baskets"
for site in $sites; do
    for other in $sites; do
        [ "$other" = "$site" ] || at "$other" cat /site/card.toml </dev/null | at "$site" peerd trust /dev/stdin
    done
    # A volume from an earlier release has not said whom it shares with.
    at "$site" sh -c "peerd set | grep -q '^sharing' || peerd set sharing=open" </dev/null
    at "$site" peerd health --wait 60 </dev/null >/dev/null
    at "$site" peerd ingest --replace --input-format csv - <"examples/shops/$site.csv"
done

echo "== North asks all three: peerd mine $*"
at north peerd mine "$@" </dev/null

echo
echo "The mesh is still up. To stop it: $compose -p $COMPOSE_PROJECT_NAME -f docker/compose.yaml down"
echo "Add --volumes to remove its keys and data too."
