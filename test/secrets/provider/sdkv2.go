package main

import (
	"context"
	"encoding/base64"
	"fmt"
	"html"
	"log"
	"net/url"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-sdk/v2/diag"
	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/retry"
	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"

	"github.com/plugsafe/plugsafe/recover/tfguard"
)

type fields = map[string]*schema.Schema

func text() *schema.Schema { return &schema.Schema{Type: schema.TypeString, Optional: true} }

func block(inner fields) *schema.Schema {
	return &schema.Schema{Type: schema.TypeList, Optional: true, Elem: &schema.Resource{Schema: inner}}
}

func newSDKv2() *schema.Provider {
	nestedDefault, sensitiveBlock := text(), block(fields{"note": text()})
	nestedDefault.DefaultFunc = schema.EnvDefaultFunc("ACME_ROLE", nil)
	sensitiveBlock.Sensitive = true
	return &schema.Provider{
		Schema: fields{"login": text(), "region": text(), "endpoint": text(), "assume": block(fields{"role": nestedDefault})},
		ConfigureContextFunc: func(_ context.Context, d *schema.ResourceData) (any, diag.Diagnostics) {
			configured = append([]any{d.Get("region"), d.Get("endpoint"), d.Get("login"), d.Get("assume.0.role")}, fromEnvironment()...)
			configuredLogin = d.Get("login").(string)
			return nil, nil
		},
		ResourcesMap: map[string]*schema.Resource{"acme_queue": {
			Schema: fields{
				"name": text(), "admin_password": text(), "vault": sensitiveBlock, "retry": block(fields{"policy": text()}),
				"codes":  {Type: schema.TypeList, Optional: true, Elem: &schema.Schema{Type: schema.TypeString, Sensitive: true}},
				"issued": {Type: schema.TypeString, Computed: true, Sensitive: true},
			},
			CreateContext: createSDKv2,
			ReadContext:   issueSDKv2("read"),
			UpdateContext: issueSDKv2("update"),
			DeleteContext: schema.NoopContext,
		}},
	}
}

func createSDKv2(_ context.Context, d *schema.ResourceData, _ any) diag.Diagnostics {
	log.Printf("[DEBUG] creating %s", d.Get("name"))
	for _, settings := range d.Get("retry").([]any) {
		_ = settings.(map[string]any) // a bug: an empty block is nil
	}
	for _, code := range d.Get("codes").([]any) {
		_ = code.(string) // a bug: so is an empty string
	}
	step("configured", configured...)
	step("create", d.Get("name"), d.Get("retry.0.policy"), d.Get("admin_password"), d.Get("vault.0.note"), d.Get("codes.0"))
	d.SetId("q")
	if order("crash") == "retry" {
		return diag.FromErr(signInWithRetries(configuredLogin))
	}
	return nil
}

// configuredLogin is the provider's credential, which its schema does not mark.
var configuredLogin string

// signInWithRetries has no context at hand, like much of an older provider's code.
func signInWithRetries(password string) error {
	return retry.RetryContext(context.Background(), time.Minute, tfguard.Retry(context.Background(), func() *retry.RetryError {
		header := base64.StdEncoding.EncodeToString([]byte("ann:" + password))
		log.Printf("[DEBUG] sent %q", "Authorization: Basic "+header+"\r\n")
		_, err := url.Parse("amqp://ann:" + password + "@mq.acme.test/")
		step("retry", password, strings.ToLower(password), fmt.Sprintf("%.12s | %[1]X | % [1]x", password),
			fmt.Sprintf("%#v", []byte(password)), html.EscapeString(password), header, err)
		return nil
	}))
}

func issueSDKv2(name string) func(context.Context, *schema.ResourceData, any) diag.Diagnostics {
	return func(_ context.Context, d *schema.ResourceData, _ any) diag.Diagnostics {
		if order("crash") != name {
			return nil
		}
		err := d.Set("issued", order("issued"))
		step(name, d.Get("name"), order("issued"))
		return diag.FromErr(err)
	}
}
