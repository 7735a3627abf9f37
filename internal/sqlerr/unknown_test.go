package sqlerr

import "testing"

func TestOnlyANearNameIsSuggested(t *testing.T) {
	known := []string{"asin", "sum", "id", "length", "email", "FROM", "users.id", "users.email", ".tables", "größe", "customer_addresses", "b1", "abd", "abe"}
	for name, want := range map[string]string{
		"uuid": "", "x": "", "b2": "", "now": "", "height": "", "users.xy": "", "customer_orders": "", "": "",
		"sun": "sum", "LENGT": "length", "emial": "email", "emiall": "email", "form": "FROM", "users.mail": "users.email",
		".tabels": ".tables", "grösse": "größe", "customer_addrss": "customer_addresses", "abc": "abd",
	} {
		if got := Nearest(name, known); got != want {
			t.Errorf("for %q, got %q, want %q", name, got, want)
		}
	}
}
