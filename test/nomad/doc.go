// Package nomad runs a guarded task driver under real Nomad.
package nomad
