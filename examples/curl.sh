#!/bin/sh
# Calls a tool, and has the daemon send a request with an API's credential.
#   examples/curl.sh SERVER TOOL URL
set -eu
socket=${GATEPOST_SOCKET:-$(gatepost profile socket default)}
ask() { curl --silent --show-error --fail-with-body --write-out '\n' --unix-socket "$socket" "$@"; }

ask http://gatepost/v1/hello
# This waits until the person has answered, if the tool asks.
jq --null-input --arg server "$1" --arg tool "$2" '{$server, $tool, arguments: {}}' |
  ask http://gatepost/v1/calls --data @-
ask http://gatepost/v1/fetch --header "Gatepost-Url: $3"
