#!/bin/sh
# Gets the committed plugsafe as its users do, from modules outside the checkout.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
module=github.com/plugsafe/plugsafe
commit=$(git -C "$root" rev-parse HEAD)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export PLUGSAFE_DIR="$work/reports" GOBIN="$work/bin" GOFLAGS=-buildvcs=false

new_module() {
	mkdir "$work/$1"
	cd "$work/$1"
	printf 'module example.com/%s\n\n%s\n' "$1" "$(grep '^go ' "$root/go.mod")" >go.mod
}

quietly() { "$@" >"$work/output" 2>&1 || { cat "$work/output" >&2 && return 1; }; }

# use VERSION NAME: runs a guarded plugin, and installs and runs the command.
use() {
	new_module "$2"
	cp "$root/scripts/testdata/plugin.go" main.go
	quietly go get "$module@$1"
	quietly go mod tidy
	go run . | grep 'recovered: assignment to entry in nil map'
	rm -rf "$GOBIN"
	quietly go install "$module/cmd/plugsafe@$1"
	"$GOBIN/plugsafe" --version
	"$GOBIN/plugsafe" list | grep -q "$2"
}

echo "== From a git URL, as the README says"
git clone -q --bare "$root" "$work/plugsafe.git"
git -C "$work/plugsafe.git" update-ref refs/heads/main "$commit"
(
	export GOPRIVATE=$module GIT_CONFIG_COUNT=1
	export GIT_CONFIG_KEY_0="url.file://$work/plugsafe.git.insteadOf" GIT_CONFIG_VALUE_0="https://$module"
	use main from-git
)

echo "== From a module zip"
version=v0.0.0-zip.c$commit
versions=$work/proxy/$module/@v
mkdir -p "$versions"
echo "$version" >"$versions/list"
echo "{\"Version\": \"$version\"}" >"$versions/$version.info"
git -C "$root" show HEAD:go.mod >"$versions/$version.mod"
git -C "$root" archive --format=zip --prefix="$module@$version/" -o "$versions/$version.zip" HEAD -- . ':!examples' ':!test'
GOPROXY="file://$work/proxy,$(go env GOPROXY)"
export GOPROXY GONOSUMDB=$module
use "$version" from-zip

libraries() {
	grep '^go ' go.mod
	go list -deps -f '{{with .Module}}{{.Path}} {{.Version}}{{end}}' "$1" |
		grep -E 'hashicorp/(terraform|go-plugin|hcl)|tflint|go-cty|^google.golang.org/(grpc|protobuf)' | sort -u
}

# consumer LIBRARY VERSION PACKAGE ADAPTER: adding plugsafe raises nothing.
consumer() {
	echo "== A consumer on $1 $2"
	new_module "$(basename "$1")-$2"
	printf 'package main\n\nimport _ "%s"\n\nfunc main() {}\n' "$1/$3" >main.go
	quietly go get "$1@$2"
	quietly go mod tidy
	libraries "$1/$3" >before
	for package in "recover/$4" recover/monitor report/sentryreport; do
		printf 'package main\n\nimport _ "%s"\n' "$module/$package" >"$(basename "$package").go"
	done
	quietly go get "$module@$version"
	quietly go mod tidy
	libraries "$1/$3" | diff before -
	go build -o /dev/null .
}

newest() { go -C "$root/test" list -m -f '{{.Version}}' "$1"; }
framework=github.com/hashicorp/terraform-plugin-framework
sdkv2=github.com/hashicorp/terraform-plugin-sdk/v2
tflint=github.com/terraform-linters/tflint-plugin-sdk
consumer $framework v1.15.0 providerserver tfguard
consumer $framework "$(newest $framework)" providerserver tfguard
consumer $sdkv2 "$(newest $sdkv2)" plugin tfguard
consumer $tflint v0.21.0 plugin tflintguard
consumer $tflint "$(newest $tflint)" plugin tflintguard
echo "Every way to install works."
