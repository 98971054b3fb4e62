package tfguard

import (
	"bytes"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/plugsafe/plugsafe/internal/tfproto"
)

// A packed is a value as the protocols carry it, in MessagePack.
type packed = msgpack.RawMessage

var packedNull = packed{msgpcode.Nil}

func isUnknown(value packed) bool { return len(value) > 0 && msgpcode.IsExt(value[0]) }

func isSet(value packed) bool { return len(value) > 0 && value[0] != msgpcode.Nil && !isUnknown(value) }

// keepCreated puts the object that a failed create made into its response, so
// that the host saves it as tainted. It reports whether there is such an object.
func (c *call) keepCreated(response protoreflect.Message) bool {
	given := tfproto.Child(response, "new_state")
	if !tfproto.IsNull(given) && tfproto.Get[bool](response, "legacy_type_system") {
		return true // SDKv2 returns a state only after SetId, and has made it fit to save
	}
	request := c.request.ProtoReflect()
	planned := unpackObject(tfproto.Get[[]byte](tfproto.Child(request, "planned_state"), "msgpack"))
	actual := unpackObject(tfproto.Get[[]byte](given, "msgpack"))

	tracked := c.snapshot()
	stateIsSet := len(actual) > 0 || tracked.stateIsSet
	for name, value := range tracked.attributes {
		if typ := tracked.types[name]; typ != nil && !isSet(actual[name]) {
			encoded, _ := tfprotov6.NewDynamicValue(typ, value) // one that does not fit is left out
			actual[name] = encoded.MsgPack
		}
	}
	if len(planned) == 0 || !objectExists(planned, actual, stateIsSet) {
		return false
	}

	state := response.NewField(tfproto.Field(response, "new_state")).Message()
	state.Set(tfproto.Field(state, "msgpack"), protoreflect.ValueOfBytes(settleObject(planned, actual)))
	response.Set(tfproto.Field(response, "new_state"), protoreflect.ValueOfMessage(state))
	if private := tfproto.Field(response, "private"); !response.Has(private) { // SDKv2 keeps its time-outs there
		response.Set(private, protoreflect.ValueOfBytes(tfproto.Get[[]byte](request, "planned_private")))
	}
	return true
}

// objectExists reports whether a create got as far as making its object.
func objectExists(planned, actual map[string]packed, stateIsSet bool) bool {
	// Careless providers copy the plan into the state first, so an id that the
	// remote system gives is the better evidence.
	if isUnknown(planned["id"]) {
		emptyString := packed{msgpcode.FixedStrLow}
		return isSet(actual["id"]) && !bytes.Equal(actual["id"], emptyString)
	}
	for name, value := range planned {
		if isUnknown(value) && isSet(actual[name]) {
			return true
		}
	}
	return stateIsSet
}

// settle returns the planned value, with each unknown in it replaced by the actual
// value in that place, or by null. Starting from the plan keeps out what a
// provider must not save: a write-only value is null there. Terraform would reject
// such a state, and OpenTofu would store the secret.
func settle(planned, actual packed) packed {
	if isUnknown(planned) {
		planned, actual = actual, nil // which may hold unknowns of its own
	}
	if !isSet(planned) {
		return packedNull
	}
	if object := unpackObject(planned); len(object) > 0 {
		return settleObject(object, unpackObject(actual))
	}
	var list, actualList []packed
	if msgpack.Unmarshal(planned, &list) != nil {
		return planned // a string, a number or a bool
	}
	if msgpack.Unmarshal(actual, &actualList) != nil || len(actualList) != len(list) {
		actualList = make([]packed, len(list))
	}
	for i := range list {
		list[i] = settle(list[i], actualList[i])
	}
	settled, _ := msgpack.Marshal(list) // raw messages always marshal
	return settled
}

func settleObject(planned, actual map[string]packed) packed {
	for name, value := range planned {
		planned[name] = settle(value, actual[name])
	}
	settled, _ := msgpack.Marshal(planned) // raw messages always marshal
	return settled
}

// unpackObject returns the members of an object or a map, or none for any other value.
func unpackObject(value packed) map[string]packed {
	var members map[string]packed
	if !isSet(value) || msgpack.Unmarshal(value, &members) != nil || members == nil {
		return map[string]packed{}
	}
	return members
}
