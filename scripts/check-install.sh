#!/bin/sh
# Gets the committed plugsafe as its users do, from modules outside the checkout.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
samples=$root/scripts/testdata
module=github.com/plugsafe/plugsafe
commit=$(git -C "$root" rev-parse HEAD)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
"$root/scripts/install-tools.sh" hosts
export PATH="$PATH:$root/.tools/hosts/bin" PLUGSAFE_DIR="$work/reports" GOBIN="$work/bin" CHECKPOINT_DISABLE=1
export GOFLAGS="-buildvcs=false -ldflags=-w" # debug information is half of a link's time

# new_module NAME FILE...
new_module() {
	mkdir "$work/$1"
	cd "$work/$1"
	printf 'module example.com/%s\n\n%s\n' "$1" "$(grep '^go ' "$root/go.mod")" >go.mod
	shift
	cp "$@" .
}

quietly() { "$@" >"$work/output" 2>&1 || { cat "$work/output" >&2 && return 1; }; }

# says TEXT: the last quiet command printed TEXT.
says() { grep -q "$1" "$work/output" || { cat "$work/output" >&2 && echo "That lacks: $1" >&2 && return 1; }; }

# use VERSION NAME: runs a guarded plugin, then installs and runs both commands.
use() {
	new_module "$2" "$samples/plugin/main.go"
	quietly go get "$module@$1"
	quietly go mod tidy
	quietly go run .
	says 'recovered: assignment to entry in nil map'
	rm -rf "$GOBIN"
	quietly go install "$module/cmd/plugsafe@$1"
	"$GOBIN/plugsafe" --version
	quietly "$GOBIN/plugsafe" list
	says "$2"
	quietly go install "$module/analysis/cmd/plugsafe-vet@$1"

	# The analyzer guards a plain plugin, which must then build.
	mkdir plain
	printf 'package main\n\nimport "github.com/hashicorp/go-plugin"\n\nfunc main() { plugin.Serve(&plugin.ServeConfig{}) }\n' >plain/main.go
	quietly "$GOBIN/plugsafe-vet" -fix ./plain
	quietly cat plain/main.go
	says pluginguard.Serve
	go build -o /dev/null ./plain
}

echo "== From a git URL, as the README says"
git clone -q --bare "$root" "$work/plugsafe.git"
git -C "$work/plugsafe.git" update-ref refs/heads/main "$commit"
(
	export GOPRIVATE=$module GIT_CONFIG_COUNT=1
	export GIT_CONFIG_KEY_0="url.file://$work/plugsafe.git.insteadOf" GIT_CONFIG_VALUE_0="https://$module"
	use main from-git
)

# publish PATH FOLDER: puts a folder's module in a proxy on disk. A module's zip
# leaves out the folders that hold another module.
version=v0.0.0-zip.c$commit
publish() {
	versions=$work/proxy/$1/@v
	mkdir -p "$versions"
	echo "$version" >"$versions/list"
	echo "{\"Version\": \"$version\"}" >"$versions/$version.info"
	git -C "$root" show "HEAD:$2go.mod" >"$versions/$version.mod"
	others=$(git -C "$root" ls-tree -r --name-only "HEAD:$2" | sed -n 's#\(.*\)/go\.mod$#:!\1#p')
	# shellcheck disable=SC2086 # one word for each folder
	git -C "$root" archive --format=zip --prefix="$1@$version/" -o "$versions/$version.zip" "HEAD:$2" -- . $others
}

echo "== From a module zip"
publish $module ""
publish $module/analysis analysis/
GOPROXY="file://$work/proxy,$(go env GOPROXY)"
export GOPROXY GONOSUMDB=$module
use "$version" from-zip

# adopt PATTERN LIBRARY@VERSION...: a module on those libraries adds plugsafe, and
# builds. That may raise neither its go line nor a module that matches PATTERN.
adopt() {
	pattern=$1
	shift
	for library in "$@"; do
		go mod edit -require "$library"
	done

	# Before: the same source without our imports, which is all that tidy reads.
	for file in *.go; do
		mv "$file" "$file.guarded"
		grep -v "\"$module/" "$file.guarded" >"$file"
	done
	quietly go mod tidy
	versions_in_use | grep -E "^go |$pattern" >before

	for file in *.go; do
		mv "$file.guarded" "$file"
	done
	quietly go get "$module@$version"
	quietly go mod tidy
	versions_in_use >after
	if grep -vxFf after before; then
		echo "Adding plugsafe raised those." >&2
		return 1
	fi
	go build -o terraform-provider-acme .
}

versions_in_use() {
	grep '^go ' go.mod
	go list -deps -f '{{with .Module}}{{.Path}} {{.Version}}{{end}}' . | sort -u
}

# apply: under Terraform, the provider's panic is an error, and its object is kept.
apply() {
	printf 'provider_installation {\n  dev_overrides { "hashicorp/acme" = "%s" }\n}\n' "$PWD" >cli.tfrc
	echo 'resource "acme_queue" "jobs" {}' >main.tf
	TF_CLI_CONFIG_FILE=cli.tfrc terraform apply -auto-approve -no-color >"$work/output" 2>&1 || true
	says 'crashed while creating acme_queue'
	quietly cat terraform.tfstate
	says '"tainted"'
}

terraform=github.com/hashicorp/terraform-plugin

echo "== The oldest provider: SDK 2.24.1"
new_module oldest "$samples"/sdkv2/*.go
adopt $terraform $terraform-sdk/v2@v2.24.1
apply

echo "== A provider in between: SDK 2.31, framework 1.5, mux 0.13"
new_module middle "$samples/sdkv2/queue.go" "$samples/muxed/main.go"
adopt $terraform $terraform-sdk/v2@v2.31.0 $terraform-framework@v1.5.0 $terraform-mux@v0.13.0
apply

echo "== The newest provider"
new_module newest "$samples/sdkv2/queue.go" "$samples/muxed/main.go"
# It starts from the tests' versions, so that their libraries are compiled once.
cp "$root/test/go.mod" "$root/test/go.sum" .
go mod edit -module example.com/newest -droprequire $module -dropreplace $module
adopt 'hashicorp|google.golang.org/(grpc|protobuf)'
apply

echo "== A host on hcl 2.18 and go-cty 1.14"
new_module host "$samples/host/main.go"
adopt 'hashicorp/hcl|go-cty' github.com/hashicorp/hcl/v2@v2.18.0 github.com/zclconf/go-cty@v1.14.0

echo "== The oldest ruleset: tflint-plugin-sdk 0.18"
new_module ruleset "$root"/examples/ruleset/*.go
adopt 'tflint|hashicorp/hcl|go-cty' github.com/terraform-linters/tflint-plugin-sdk@v0.18.0
echo "Every way to install works."
