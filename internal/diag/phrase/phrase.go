// Package phrase finds any of many phrases in one pass over a text.
//
// It looks at four bytes in every three. A phrase of six bytes or more has
// three such groups in a row, and one of them is always looked at.
package phrase

import (
	"encoding/binary"
	"strings"
)

const (
	gram     = 4
	stride   = 3
	slotBits = 16
	// bucketShift makes a bucket's index of a slot's.
	bucketShift = 6
	// MinLen is the length of the shortest phrase that a Set can hold.
	MinLen = gram + stride - 1
)

type candidate struct{ id, offset int }

// A Set is a list of phrases, prepared for searching.
type Set struct {
	phrases []string
	slots   [1 << slotBits]uint8 // 1 for the hash of a group in a phrase
	buckets [1 << (slotBits - bucketShift)][]candidate
}

// New prepares phrases of at least MinLen bytes. usual is a sample of the text
// to be searched: each phrase is known by the part that is rarest in it.
func New(phrases []string, usual string) *Set {
	s := &Set{phrases: phrases}
	for id, p := range phrases {
		start := rarest(p, usual)
		for offset := start; offset < start+stride; offset++ {
			slot := hash([]byte(p[offset : offset+gram]))
			s.slots[slot] = 1
			s.buckets[slot>>bucketShift] = append(s.buckets[slot>>bucketShift], candidate{id, offset})
		}
	}
	return s
}

func rarest(p, usual string) (start int) {
	least := stride + 1
	for i := 0; i+MinLen <= len(p) && least > 0; i++ {
		seen := 0
		for j := i; j < i+stride; j++ {
			if strings.Contains(usual, p[j:j+gram]) {
				seen++
			}
		}
		if seen < least {
			start, least = i, seen
		}
	}
	return start
}

func hash(b []byte) uint32 { return binary.LittleEndian.Uint32(b) * 0x9e3779b1 >> (32 - slotBits) }

// A Hit is one occurrence of the phrase with the index ID.
type Hit struct{ ID, At int }

// Append adds every occurrence in text to hits, in no certain order.
func (s *Set) Append(hits []Hit, text []byte) []Hit {
	for i := s.skip(text, 0); i+gram <= len(text); i = s.skip(text, i+stride) {
		for _, c := range s.buckets[hash(text[i:])>>bucketShift] {
			p, at := s.phrases[c.id], i-c.offset
			if at >= 0 && len(text)-at >= len(p) && string(text[at:at+len(p)]) == p {
				hits = append(hits, Hit{c.id, at})
			}
		}
	}
	return hits
}

// skip returns the next place at which a phrase may be.
func (s *Set) skip(text []byte, i int) int {
	slots := &s.slots
	for ; i+3*stride+gram <= len(text); i += 4 * stride {
		b := (*[3*stride + gram]byte)(text[i:])
		if slots[hash(b[:])]|slots[hash(b[stride:])]|slots[hash(b[2*stride:])]|slots[hash(b[3*stride:])] != 0 {
			break
		}
	}
	for i+gram <= len(text) && slots[hash(text[i:])] == 0 {
		i += stride
	}
	return i
}
