package tfguard

import (
	"strings"

	"github.com/plugsafe/plugsafe/internal/tfproto"
)

// An operation is an RPC in a user's words.
type operation struct {
	verb string // "creating"
	// effect says what a call that ended midway may have done; %s is its type.
	effect string
	// schemas is the field of the provider's schema that describes the request.
	schemas string

	changes     bool // it changes remote objects
	readsSchema bool
	// configMayBeMissing is for an action, which need not have a config block.
	configMayBeMissing bool
}

// startUp stands for the provider's factory, which runs before any RPC.
const startUp = "StartProvider"

const (
	noEffect  = "This step does not change remote objects."
	resources = "resource_schemas"
	provider  = "provider"
)

var (
	creating = operation{verb: "creating", schemas: resources, changes: true,
		effect: "The %s may have been created without being saved to state: check before you apply again."}
	updating = operation{verb: "updating", schemas: resources, changes: true,
		effect: "The %s may have been partly updated. The state keeps its earlier values: run a plan to see what is left to do."}
	destroying = operation{verb: "destroying", schemas: resources, changes: true,
		effect: "The %s may or may not have been destroyed. It stays in the state: run a plan to find out."}
)

func (c *call) operation() operation {
	harmless := func(verb, schemas string) operation { return operation{verb: verb, effect: noEffect, schemas: schemas} }
	switch c.method {
	case "ApplyResourceChange":
		switch request := c.request.ProtoReflect(); {
		case tfproto.IsNull(tfproto.Child(request, "planned_state")):
			return destroying
		case tfproto.IsNull(tfproto.Child(request, "prior_state")):
			return creating
		}
		return updating
	case startUp:
		return operation{verb: "starting", effect: noEffect, readsSchema: true}
	case "GetSchema", "GetProviderSchema", "GetMetadata", "GetFunctions", "GetResourceIdentitySchemas":
		return operation{verb: "building its schema", effect: noEffect, readsSchema: true}
	case "PrepareProviderConfig", "ValidateProviderConfig":
		return harmless("validating its configuration", provider)
	case "Configure", "ConfigureProvider":
		return harmless("configuring itself", provider)
	case "Stop", "StopProvider":
		return operation{verb: "stopping", effect: "Work in flight may have gone on."}
	case "ValidateResourceTypeConfig", "ValidateResourceConfig":
		return harmless("validating", resources)
	case "PlanResourceChange":
		return harmless("planning", resources)
	case "ReadResource":
		return harmless("reading", resources)
	case "ImportResourceState":
		return harmless("importing", resources)
	case "UpgradeResourceState":
		return harmless("upgrading the state of", resources)
	case "UpgradeResourceIdentity":
		return harmless("upgrading the identity of", resources)
	case "MoveResourceState":
		return harmless("moving state to", resources)
	case "GenerateResourceConfig":
		return harmless("generating configuration for", resources)
	case "ValidateDataSourceConfig", "ValidateDataResourceConfig":
		return harmless("validating data source", "data_source_schemas")
	case "ReadDataSource":
		return harmless("reading data source", "data_source_schemas")
	case "CallFunction":
		return harmless("calling function", "")
	case "ValidateListResourceConfig":
		return harmless("validating the list of", "list_resource_schemas")
	case "ListResource":
		return harmless("listing", "list_resource_schemas")
	case "ValidateEphemeralResourceConfig":
		return harmless("validating ephemeral resource", "ephemeral_resource_schemas")
	case "OpenEphemeralResource", "RenewEphemeralResource", "CloseEphemeralResource":
		verb := strings.ToLower(strings.TrimSuffix(strings.TrimSuffix(c.method, "EphemeralResource"), "e"))
		return operation{verb: verb + "ing ephemeral resource", schemas: "ephemeral_resource_schemas",
			effect: "The %s may have been left open."}
	case "ValidateActionConfig":
		return operation{verb: "validating action", effect: noEffect, schemas: "action_schemas", configMayBeMissing: true}
	case "PlanAction":
		return operation{verb: "planning action", effect: noEffect, schemas: "action_schemas", configMayBeMissing: true}
	case "InvokeAction":
		return operation{verb: "invoking action", schemas: "action_schemas", changes: true,
			effect: "The %s action may have been partly carried out."}
	case "ValidateStateStoreConfig":
		return harmless("validating state store", "state_store_schemas")
	case "ConfigureStateStore":
		return harmless("configuring state store", "state_store_schemas")
	case "ReadStateBytes", "GetStates":
		return harmless("reading state from", "")
	case "WriteStateBytes":
		return operation{verb: "writing state", effect: "The stored state may be incomplete: check it before you apply again."}
	case "DeleteState":
		return operation{verb: "deleting state from", effect: "The stored state may or may not have been deleted."}
	case "LockState", "UnlockState":
		return operation{verb: strings.ToLower(strings.TrimSuffix(c.method, "State")) + "ing state in", effect: "The state may have been left locked."}
	}
	// A method newer than this code is still answered, in plainer words.
	return operation{verb: "handling " + c.method, effect: "Remote objects may have changed: check before you apply again."}
}

// subject returns the type or function that a call works on, or "".
func (c *call) subject() string {
	switch r := c.request.(type) {
	case interface{ GetTypeName() string }:
		return r.GetTypeName()
	case interface{ GetTargetTypeName() string }:
		return r.GetTargetTypeName()
	case interface{ GetActionType() string }:
		return r.GetActionType()
	case interface{ GetName() string }:
		return r.GetName()
	}
	return ""
}
