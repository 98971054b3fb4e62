// Package acme stands for the reader's SDKv2 provider.
package acme

import "github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"

func Provider() *schema.Provider { return &schema.Provider{} }
