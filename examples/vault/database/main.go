// This Vault database plugin makes users in no database at all. It has a bug,
// which a role with no creation statements sets off.
package main

import (
	"context"
	"fmt"

	"github.com/hashicorp/vault/sdk/database/dbplugin/v5"

	"github.com/plugsafe/plugsafe/recover/guard"
	"github.com/plugsafe/plugsafe/recover/pluginguard"
)

func main() {
	g := guard.New(guard.Options{Name: "acme-database", Version: "1.0.0"})
	pluginguard.Serve(g, dbplugin.ServeConfigMultiplex(newDatabase)) // was dbplugin.ServeMultiplex(newDatabase)
}

func newDatabase() (any, error) { return &database{}, nil }

type database struct{ config map[string]any }

func (d *database) Initialize(_ context.Context, req dbplugin.InitializeRequest) (dbplugin.InitializeResponse, error) {
	d.config = req.Config
	return dbplugin.InitializeResponse{Config: req.Config}, nil
}

func (d *database) NewUser(_ context.Context, req dbplugin.NewUserRequest) (dbplugin.NewUserResponse, error) {
	if len(req.Statements.Commands) == 0 {
		// The bug. Its message holds the root password, and the new user's.
		panic(fmt.Sprintf("nothing to run on %v for %+v", d.config, req))
	}
	return dbplugin.NewUserResponse{Username: "v-" + req.UsernameConfig.RoleName}, nil
}

func (*database) UpdateUser(context.Context, dbplugin.UpdateUserRequest) (dbplugin.UpdateUserResponse, error) {
	return dbplugin.UpdateUserResponse{}, nil
}

func (*database) DeleteUser(context.Context, dbplugin.DeleteUserRequest) (dbplugin.DeleteUserResponse, error) {
	return dbplugin.DeleteUserResponse{}, nil
}

func (*database) Type() (string, error) { return "acme", nil }

func (*database) Close() error { return nil }
