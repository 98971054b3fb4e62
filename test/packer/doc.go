// Package packer runs examples/packer under real Packer.
package packer
