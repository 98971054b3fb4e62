// Package sidecar is the process that outlives a plugin to see how it died.
//
// The sidecar is the plugin's own binary, taken over by this package's init. Go
// initialises a package as soon as its imports are ready, so with syscall as its
// only real import this runs before the plugin's own initialisers, which take
// hundreds of megabytes in a big provider. The price is that it can hold text
// but not read it: after a death it runs the whole binary for that.
package sidecar

import "sync/atomic"

// RoleVariable tells a copy of the plugin's binary what it was started for.
const (
	RoleVariable = "PLUGSAFE_MONITOR_ROLE"
	RoleSidecar  = "sidecar"
	RoleReporter = "reporter"
)

// The descriptors that the sidecar inherits. Its 2 is the host's end of stderr.
// The reporter gets the same SharedFD, and writes its summary to SummaryFD.
const (
	SharedFD  = 3
	StderrFD  = 4 // the read end of the plugin's descriptor 2
	ControlFD = 5 // a socket that closes when the plugin dies

	SummaryFD = 4
)

// Shared is memory that the plugin, the sidecar and the reporter all map. It has
// no file on any disk, survives SIGKILL, and costs only the pages that are used.
type Shared struct {
	// Written by the plugin.
	Plugin, Host   int32
	Served, Called atomic.Bool
	// OOMKills is one more than the cgroup's count at the start, or 0.
	OOMKills atomic.Uint64

	// Written by the sidecar.
	Heartbeat atomic.Uint32
	Peak      uint64 // bytes
	// Status is the plugin's wait status, or -1.
	Status int32
	// HungUp: the host had closed its connection by then.
	HungUp    bool
	StderrLen int32

	// Calls are used in turn, so that the free ones still name the latest calls.
	Calls [1024]Call
	// Requests has the latest requests as they came over the wire, each as a
	// protobuf field. Values has the distinct values of all earlier ones, and
	// Secrets those that are known to be secret, each ended by a zero byte.
	Requests, Values, Secrets Buffer
	// Stderr is the plugin's last lines, then the start of its trace.
	Stderr [4 << 20]byte
}

// A Buffer holds bytes for one writer at a time.
type Buffer struct {
	size atomic.Uint64 // counts those that did not fit, too
	data [8 << 20]byte
}

// Append adds bytes, or leaves the buffer incomplete for good.
func (b *Buffer) Append(data []byte) {
	if held, complete := b.Bytes(); complete {
		copy(b.data[len(held):], data)
		b.size.Add(uint64(len(data)))
	}
}

// Bytes returns what was appended, if all of it fitted.
func (b *Buffer) Bytes() (data []byte, complete bool) {
	size := b.size.Load()
	if size > uint64(len(b.data)) {
		return nil, false
	}
	return b.data[:size], true
}

// Reset empties the buffer.
func (b *Buffer) Reset() { b.size.Store(0) }

// A Call is a slot for one call.
type Call struct {
	// Goroutine is the ID of the one that runs the call, or 0 in an unused slot.
	Goroutine uint64
	State     atomic.Uint32
	// text holds the RPC, the subject's key and the subject, with these lengths.
	lengths [3]uint8
	text    [177]byte
}

// Fill names the call in a slot. What does not fit is cut.
func (c *Call) Fill(rpc, key, subject string) {
	rest := c.text[:]
	for i, name := range [...]string{rpc, key, subject} {
		n := copy(rest, name)
		c.lengths[i], rest = uint8(n), rest[n:]
	}
}

// Names returns what Fill was given.
func (c *Call) Names() (rpc, key, subject string) {
	var names [3]string
	rest := c.text[:]
	for i, n := range c.lengths {
		names[i], rest = string(rest[:n]), rest[n:]
	}
	return names[0], names[1], names[2]
}

// The states of a slot.
const (
	Free = iota
	Filling
	InFlight
)

// Busy reports whether a call is in flight.
func (s *Shared) Busy() bool {
	for i := range s.Calls {
		if s.Calls[i].State.Load() != Free {
			return true
		}
	}
	return false
}
