package scrub

import (
	"slices"
	"strings"
	"testing"
)

func TestCredentialName(t *testing.T) {
	for want, names := range map[bool]string{
		true: `password admin_password password_wo clientSecret token tokens apikey ACME_API_KEY signing_key private_key_pem
			credentials_json DB_PASS GITHUB_PAT basic_auth connection_string secret2 pin`,
		false: `key public_key ssh_public_key key_id token_url password_length secret_name PWD OLDPWD SSH_AUTH_SOCK bypass monkey data value`,
	} {
		for _, name := range strings.Fields(names) {
			if CredentialName(name) != want {
				t.Errorf("CredentialName(%q) is not %v", name, want)
			}
		}
	}
}

func TestCredentials(t *testing.T) {
	folder := t.TempDir()
	for _, c := range []struct{ name, value, sure, possible string }{
		{"password", "abc", "abc", "abc"},
		{"use_token", "true", "", ""},
		{"login", "open-sesame", "", "open-sesame"},
		{"region", "eu-west-1", "", ""},
		{"credentials", folder, "", ""},
		{"secret", "/x8Kp2mQ9vLr4/Tz", "/x8Kp2mQ9vLr4/Tz", "/x8Kp2mQ9vLr4/Tz"},
		{"api", "https://api.acme.test:8443/v2/things?page=2", "", ""},
		{"endpoint", "amqp://ann:p#w/d@mq/", "ann p#w/d", "ann p#w/d"},
		{"address", "ann:hunter2@db:5432", "", "ann hunter2"},
		{"hook", "https://acme.test/services/x8Kp2mQ9vLr4?token=abc", "abc x8Kp2mQ9vLr4", "abc x8Kp2mQ9vLr4"},
		{"settings", `{"host":"db.test","db":{"login":"deploy","password":"hunter2"}}`, "hunter2", "deploy hunter2"},
		{"credentials", `{"token_uri":"https://acme.test/token","blob":"hunter2"}`, "hunter2", "hunter2"},
	} {
		sorted := func(found []string) string { return strings.Join(slices.Sorted(slices.Values(found)), " ") }
		if got := sorted(Credentials(c.name, c.value)); got != c.sure {
			t.Errorf("Credentials(%q, %q) = %q", c.name, c.value, got)
		}
		if got := sorted(PossibleCredentials(c.name, c.value)); got != c.possible {
			t.Errorf("PossibleCredentials(%q, %q) = %q", c.name, c.value, got)
		}
	}
}

func TestPossibleEnvironment(t *testing.T) {
	got := PossibleEnvironment([]string{
		"ACME_LOGIN=s3cr5", "ACME_REGION=eu-west-1", "ANY_NAME=open-sesame", "GITHUB_TOKEN=from-the-runner",
		"GITHUB_REPOSITORY=acme/infrastructure", "TERM=xterm-256color", "GREETING=some words of prose", "SHLVL=2",
	}, "acme")
	if want := []string{"s3cr5", "open-sesame", "from-the-runner"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
