package tfguard

import (
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/plugsafe/plugsafe/internal/diag/printable"
	"github.com/plugsafe/plugsafe/internal/tfproto"
)

// maxStatus keeps a gRPC status under 8 KiB even if every byte is escaped.
const maxStatus = 2600

// For this method Terraform looks for the place of a gRPC error too, and crashes
// if the action has no config block. It does not look for that of a diagnostic
// whose attribute path has one empty step.
const validateAction5 = "/tfplugin5.Provider/ValidateActionConfig"

// answer builds the safe response to a failed call: an error and nothing else.
// Given no new state, hosts keep the prior one whole. A gRPC error would make
// them wipe its private data and identity, and a warning would drop it.
//
// given is the handler's own response, if it recovered from the crash and made
// one. Its state is kept only for a create, which hosts then save as tainted.
func (f *failure) answer(fullMethod string, given proto.Message) (proto.Message, error) {
	_, response := newMessages(fullMethod)
	var theirs []protoreflect.Message
	if given != nil {
		theirs = f.sift(tfproto.Diagnostics(given.ProtoReflect()))
		if f.saved = f.call.operation() == creating && !tfproto.IsNull(tfproto.Child(given.ProtoReflect(), "new_state")); f.saved {
			response = given
		}
	}
	summary, detail := f.words()
	pathless := fullMethod == validateAction5
	if response == nil || (f.call.operation().needsStatus && !pathless) || !fill(response.ProtoReflect(), summary, detail, theirs) {
		return nil, status.Error(codes.Internal, printable.Cut(summary+"\n\n"+detail, maxStatus))
	}
	if pathless {
		ours := tfproto.Diagnostics(response.ProtoReflect())[0]
		path := ours.Mutable(tfproto.Field(ours, "attribute")).Message()
		path.Mutable(tfproto.Field(path, "steps")).List().AppendMutable()
	}
	return response, nil
}

// sift returns the provider's diagnostics without those that repeat the crash.
// What it wrapped around the crash, which often names the object, is kept.
func (f *failure) sift(diagnostics []protoreflect.Message) (others []protoreflect.Message) {
	for _, d := range diagnostics {
		summary := tfproto.Get[string](d, "summary")
		before, _, wraps := strings.Cut(summary+": "+tfproto.Get[string](d, "detail"), f.crash.Error())
		switch {
		case wraps:
			f.context = strings.Trim(before, ": \n")
		case summary != f.crash.Summary():
			others = append(others, d)
		}
	}
	return others
}

// fill puts an error wherever a response has room for one, and reports whether
// it has.
func fill(m protoreflect.Message, summary, detail string, others []protoreflect.Message) bool {
	if f := tfproto.DiagnosticsField(m.Descriptor()); f != nil {
		list := m.NewField(f).List()
		d := list.AppendMutable().Message()
		d.Set(tfproto.Field(d, "severity"), protoreflect.ValueOfEnum(tfproto.SeverityError))
		tfproto.SetString(d, "summary", summary)
		tfproto.SetString(d, "detail", detail)
		for _, other := range others {
			list.Append(protoreflect.ValueOfMessage(other))
		}
		m.Set(f, protoreflect.ValueOfList(list))
		return true
	}
	if f := tfproto.Field(m, "completed"); f != nil && f.Message() != nil { // an action's last event
		return fill(m.Mutable(f).Message(), summary, detail, others)
	}
	if f := tfproto.Field(m, "error"); f != nil && f.Message() != nil { // a FunctionError
		m = m.Mutable(f).Message()
	}
	for _, name := range []protoreflect.Name{"text", "Error"} {
		if f := tfproto.Field(m, name); f != nil && f.Kind() == protoreflect.StringKind {
			// Hosts put a full stop after this text, which would spoil a final link.
			tfproto.SetString(m, name, summary+".\n\n"+detail+"\n\nThe call returned no result")
			return true
		}
	}
	return false
}
