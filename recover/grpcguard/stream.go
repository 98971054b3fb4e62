package grpcguard

import (
	"context"
	"sync"

	"google.golang.org/grpc"

	"github.com/plugsafe/plugsafe/recover/internal/repair"
)

// A stream gives its handler the guard's context, and joins running text.
type stream struct {
	grpc.ServerStream
	ctx context.Context

	// mu is for a goroutine of the handler that still sends after a crash.
	mu     sync.Mutex
	joiner repair.Joiner
}

func (s *stream) Context() context.Context { return s.ctx }

func (s *stream) SendMsg(m any) error {
	if len(s.joiner.Fields) == 0 {
		return s.ServerStream.SendMsg(m)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ServerStream.SendMsg(s.joiner.Join(m))
}

// finish sends the text that is still held back.
func (s *stream) finish() error {
	if !s.mu.TryLock() { // a stray sender may be blocked until the stream ends
		return nil
	}
	defer s.mu.Unlock()
	for _, m := range s.joiner.Rest() {
		if err := s.ServerStream.SendMsg(m); err != nil {
			return err
		}
	}
	return nil
}
