#!/bin/sh
# Prints a kubeconfig for the account that rbac.yaml makes, in kubectl's current cluster.
set -eu

secret() { kubectl -n runyard-access get secret runyard-token -o "jsonpath={.data.$1}"; }

kubectl -n runyard-access wait secret/runyard-token --for 'jsonpath={.data.token}' >&2
server=$(kubectl config view --minify -o 'jsonpath={.clusters[0].cluster.server}')
authority=$(secret 'ca\.crt')
token=$(secret token | base64 -d)
cat <<YAML
apiVersion: v1
kind: Config
current-context: runyard
contexts: [{name: runyard, context: {cluster: runyard, user: runyard}}]
clusters: [{name: runyard, cluster: {server: "$server", certificate-authority-data: "$authority"}}]
users: [{name: runyard, user: {token: "$token"}}]
YAML
