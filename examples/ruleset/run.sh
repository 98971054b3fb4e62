#!/bin/sh
# Builds the ruleset and lints the folder demo with it. Arguments go to tflint.
set -eu
cd "$(dirname "$0")"

PATH="$PATH:$PWD/../../.tools/hosts/bin"
if ! command -v tflint >/dev/null; then
	echo 'tflint is missing: put it on PATH, or run "make hosts" in the root of the checkout' >&2
	exit 127
fi

TFLINT_PLUGIN_DIR=$(mktemp -d)
trap 'rm -rf "$TFLINT_PLUGIN_DIR"' EXIT
go build -o "$TFLINT_PLUGIN_DIR/tflint-ruleset-acme$(go env GOEXE)" .

export TFLINT_PLUGIN_DIR TFLINT_DISABLE_VERSION_CHECK=1
cd demo
tflint "$@"
