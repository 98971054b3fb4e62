#!/bin/sh
# Usage: install-tools.sh SET...
# Installs programs from conda-forge into .tools/SET, unless they are there.
#
#   hosts          terraform, tofu and tflint
#   missing-hosts  the same, unless all three are on PATH
#   old            the oldest Terraform and tflint that we support
#   lint           golangci-lint
#   go             the oldest Go that go.mod names
#   wine           wine and a linker, from the system's packages (Debian or Ubuntu)
set -eu
cd "$(dirname "$0")/.."

install() {
	set=$1 program=$2
	shift 2
	if [ -x ".tools/$set/bin/$program" ]; then
		return
	elif command -v micromamba >/dev/null; then
		echo "Installing $* into .tools/$set"
		micromamba create -y -q -p "$PWD/.tools/$set" -c conda-forge "$@" >/dev/null
	else
		echo "Without micromamba (https://mamba.readthedocs.io) $* cannot be installed; tests that need them are skipped." >&2
		[ -z "${CI:-}" ]
	fi
}

install_wine() {
	if command -v wine >/dev/null && command -v ld >/dev/null; then
		return
	fi
	echo "Installing wine"
	as_root=
	[ "$(id -u)" = 0 ] || as_root=sudo
	$as_root apt-get update -qq
	$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends wine wine64 binutils >/dev/null
}

for name in "$@"; do
	if [ "$name" = missing-hosts ] && command -v terraform >/dev/null && command -v tofu >/dev/null && command -v tflint >/dev/null; then
		continue
	fi
	case $name in
	hosts | missing-hosts) install hosts tflint terraform opentofu tflint ;;
	old) install old tflint terraform=1.5.7 tflint=0.58.1 ;;
	lint) install lint golangci-lint golangci-lint=2.12.2 ;;
	go) install go go "go-nocgo=$(sed -n 's/^go //p' go.mod)" ;;
	wine) install_wine ;;
	*) echo "install-tools.sh: no set is named $name" >&2 && exit 2 ;;
	esac
done
