#!/bin/sh
# admit.sh FOLDER [SITES]: makes a key and a card for each of SITES pods (default 3), and gives them to Kubernetes as
# the Secret peerd-keys and the ConfigMap peerd-cards, in kubectl's current namespace.
#
# Keys that FOLDER holds already are kept. Any other card that you put in FOLDER/cards is admitted too.
set -eu
folder=${1:?name a folder to keep the keys and cards in}
umask 077
mkdir -p "$folder/keys" "$folder/cards"

for number in $(seq 0 $((${2:-3} - 1))); do
    pod=peerd-$number
    [ ! -e "$folder/keys/$pod.pem" ] || continue
    peerd init --home "$folder/$pod" --name "$pod" --address "$pod.peerd:7400" --open >/dev/null
    mv "$folder/$pod/card.toml" "$folder/cards/$pod.toml"
    mv "$folder/$pod/key.pem" "$folder/keys/$pod.pem"
    rm -r "${folder:?}/$pod"
done

# On the server's side, so that the keys are not copied into an annotation.
apply() { kubectl create "$@" --dry-run=client --output=yaml | kubectl apply --server-side --filename=-; }
apply secret generic peerd-keys --from-file="$folder/keys"
apply configmap peerd-cards --from-file="$folder/cards"
