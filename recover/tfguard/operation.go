package tfguard

import "github.com/plugsafe/plugsafe/internal/tfproto"

// An operation is an RPC in a user's words.
type operation struct {
	verb string // "creating"
	// effect says what a call that ended midway may have done; %s is its type.
	effect string
	// schemas is the part of the provider's schema that describes the request.
	schemas tfproto.Section

	changes     bool // it changes remote objects
	readsSchema bool
	// configMayBeMissing is for an action, which need not have a config block.
	configMayBeMissing bool
}

// startUp stands for the provider's factory, which runs before any RPC.
const startUp = "StartProvider"

const (
	noEffect   = "This step does not change remote objects."
	leftOpen   = "The %s may have been left open."
	leftLocked = "The state may have been left locked."
)

var (
	creating = operation{verb: "creating", schemas: tfproto.Resources, changes: true,
		effect: "The %s may have been created without being saved to state: check before you apply again."}
	updating = operation{verb: "updating", schemas: tfproto.Resources, changes: true,
		effect: "The %s may have been partly updated. The state keeps its earlier values: run a plan to see what is left to do."}
	destroying = operation{verb: "destroying", schemas: tfproto.Resources, changes: true,
		effect: "The %s may or may not have been destroyed. It stays in the state: run a plan to find out."}
	buildingSchema = operation{verb: "building its schema", effect: noEffect, readsSchema: true}
	stopping       = operation{verb: "stopping", effect: "Work in flight may have gone on."}
)

// operations has every RPC but ApplyResourceChange, under its names in both protocols.
var operations = map[string]operation{
	startUp:                      {verb: "starting", effect: noEffect, readsSchema: true},
	"GetSchema":                  buildingSchema,
	"GetProviderSchema":          buildingSchema,
	"GetMetadata":                buildingSchema,
	"GetFunctions":               buildingSchema,
	"GetResourceIdentitySchemas": buildingSchema,

	"PrepareProviderConfig":  harmless("validating its configuration", tfproto.Provider),
	"ValidateProviderConfig": harmless("validating its configuration", tfproto.Provider),
	"Configure":              harmless("configuring itself", tfproto.Provider),
	"ConfigureProvider":      harmless("configuring itself", tfproto.Provider),
	"Stop":                   stopping,
	"StopProvider":           stopping,

	"ValidateResourceTypeConfig": harmless("validating", tfproto.Resources),
	"ValidateResourceConfig":     harmless("validating", tfproto.Resources),
	"PlanResourceChange":         harmless("planning", tfproto.Resources),
	"ReadResource":               harmless("reading", tfproto.Resources),
	"ImportResourceState":        harmless("importing", tfproto.Resources),
	"UpgradeResourceState":       harmless("upgrading the state of", tfproto.Resources),
	"UpgradeResourceIdentity":    harmless("upgrading the identity of", tfproto.Resources),
	"MoveResourceState":          harmless("moving state to", tfproto.Resources),
	"GenerateResourceConfig":     harmless("generating configuration for", tfproto.Resources),

	"ValidateDataSourceConfig":   harmless("validating data source", tfproto.DataSources),
	"ValidateDataResourceConfig": harmless("validating data source", tfproto.DataSources),
	"ReadDataSource":             harmless("reading data source", tfproto.DataSources),
	"CallFunction":               harmless("calling function", ""),
	"ValidateListResourceConfig": harmless("validating the list of", tfproto.ListResources),
	"ListResource":               harmless("listing", tfproto.ListResources),

	"ValidateEphemeralResourceConfig": harmless("validating ephemeral resource", tfproto.EphemeralResources),
	"OpenEphemeralResource":           {verb: "opening ephemeral resource", schemas: tfproto.EphemeralResources, effect: leftOpen},
	"RenewEphemeralResource":          {verb: "renewing ephemeral resource", schemas: tfproto.EphemeralResources, effect: leftOpen},
	"CloseEphemeralResource":          {verb: "closing ephemeral resource", schemas: tfproto.EphemeralResources, effect: leftOpen},

	"ValidateActionConfig": {verb: "validating action", schemas: tfproto.Actions, effect: noEffect, configMayBeMissing: true},
	"PlanAction":           {verb: "planning action", schemas: tfproto.Actions, effect: noEffect, configMayBeMissing: true},
	"InvokeAction":         {verb: "invoking action", schemas: tfproto.Actions, effect: "The %s action may have been partly carried out.", changes: true},

	"ValidateStateStoreConfig": harmless("validating state store", tfproto.StateStores),
	"ConfigureStateStore":      harmless("configuring state store", tfproto.StateStores),
	"ReadStateBytes":           harmless("reading state from", ""),
	"GetStates":                harmless("reading state from", ""),
	"WriteStateBytes":          {verb: "writing state", effect: "The stored state may be incomplete: check it before you apply again."},
	"DeleteState":              {verb: "deleting state from", effect: "The stored state may or may not have been deleted."},
	"LockState":                {verb: "locking state in", effect: leftLocked},
	"UnlockState":              {verb: "unlocking state in", effect: leftLocked},
}

func harmless(verb string, schemas tfproto.Section) operation {
	return operation{verb: verb, effect: noEffect, schemas: schemas}
}

func (c *call) operation() operation {
	if c.method == "ApplyResourceChange" {
		switch request := c.request.ProtoReflect(); {
		case tfproto.IsNull(tfproto.Child(request, "planned_state")):
			return destroying
		case tfproto.IsNull(tfproto.Child(request, "prior_state")):
			return creating
		}
		return updating
	}
	if op, ok := operations[c.method]; ok {
		return op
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
