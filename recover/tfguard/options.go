package tfguard

import (
	"context"
	"reflect"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"github.com/hashicorp/terraform-plugin-go/tfprotov5/tf5server"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6/tf6server"

	"github.com/plugsafe/plugsafe/internal/diag/scrub"
	"github.com/plugsafe/plugsafe/recover/tfguard/internal/calllog"
)

// Upstream's options are functions that fill in a config whose fields are private.
// We learn what they asked for by trying more options on a copy of that config.
// Only the logger cannot be had in that way.

// settings are what the options ask of us, and not only of upstream's plugin.
type settings struct {
	debug, refuse bool
	log           calllog.Options
	logger        hclog.Logger
}

// An option is a tf5server.ServeOpt or a tf6server.ServeOpt.
type option[Config any] interface{ ApplyServeOpt(*Config) error }

// knownOptions are upstream's options for one protocol, to try on a config.
type knownOptions[Config any] struct {
	debug, managedDebug, withoutLocation, withoutStderrOverride option[Config]
}

func known5() knownOptions[tf5server.ServeConfig] {
	return knownOptions[tf5server.ServeConfig]{
		tf5server.WithDebug(context.Background(), make(chan *plugin.ReattachConfig), nil), tf5server.WithManagedDebug(),
		tf5server.WithoutLogLocation(), tf5server.WithoutLogStderrOverride(),
	}
}

func known6() knownOptions[tf6server.ServeConfig] {
	return knownOptions[tf6server.ServeConfig]{
		tf6server.WithDebug(context.Background(), make(chan *plugin.ReattachConfig), nil), tf6server.WithManagedDebug(),
		tf6server.WithoutLogLocation(), tf6server.WithoutLogStderrOverride(),
	}
}

func readOptions[Config any, Option option[Config]](opts []Option, known knownOptions[Config]) (settings, error) {
	var config Config
	set := settings{log: calllog.Options{OnlyRequestID: scrub.UserRefusesLogLines()}}
	for _, opt := range opts {
		if err := opt.ApplyServeOpt(&config); err != nil {
			return settings{}, err
		}
		switch any(opt).(type) {
		case refuseChanges[Config]:
			set.refuse = true
		case withoutLogLines[Config]:
			set.log.OnlyRequestID = true
		}
	}

	// Each of the two debug options fails when the other is set.
	fails := func(opt option[Config]) bool {
		trial := config
		return opt.ApplyServeOpt(&trial) != nil
	}
	set.debug = fails(known.debug) || fails(known.managedDebug)

	// An option that is set already changes nothing.
	isSet := func(opt option[Config]) bool {
		trial := config
		return opt.ApplyServeOpt(&trial) == nil && reflect.DeepEqual(trial, config)
	}
	set.log.WithoutLocation, set.log.WithoutStderrOverride = isSet(known.withoutLocation), isSet(known.withoutStderrOverride)

	set.logger = privateLogger(&config)
	return set, nil
}

// privateLogger returns what WithGoPluginLogger put into a config. It is the one
// private field of another library that tfguard reads. Should upstream rename it
// or change its type, this returns nil, and go-plugin uses its default logger.
func privateLogger[Config any](config *Config) hclog.Logger {
	field := reflect.ValueOf(config).Elem().FieldByName("logger")
	if !field.IsValid() || field.Type() != reflect.TypeFor[hclog.Logger]() {
		return nil
	}
	return *(*hclog.Logger)(field.Addr().UnsafePointer())
}
