package repair

import (
	"testing"

	"github.com/hashicorp/go-hclog"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plugsafe/plugsafe/recover/internal/core"
)

func nested(key1, key2, text string) *structpb.Struct {
	list := structpb.NewListValue(&structpb.ListValue{Values: []*structpb.Value{structpb.NewStringValue(text)}})
	return &structpb.Struct{Fields: map[string]*structpb.Value{key1: list, key2: list}}
}

func TestRepairsAtAnyDepthAndLeavesTheOriginal(t *testing.T) {
	c := &codec{Codec: protoCodec{}, guard: core.New(core.Config{Logger: hclog.NewNullLogger()})}
	original, got := nested("k\xff", "k\xfe", "a\xe2"), &structpb.Struct{}
	data, err := c.Marshal(original)
	if err != nil || c.Unmarshal(data, got) != nil || !proto.Equal(got, nested("k\uFFFD", "k\uFFFD\uFFFD", "a\uFFFD")) {
		t.Errorf("got %v, %v", got, err)
	}
	if !proto.Equal(original, nested("k\xff", "k\xfe", "a\xe2")) {
		t.Errorf("the caller's message became %v", original)
	}
	if _, err := c.Marshal("not a message"); err == nil {
		t.Error("marshalled a string")
	}
}
