package ascii

import "testing"

func TestOnlyASCIIIsFolded(t *testing.T) {
	const kelvin = "\u212a"
	if got := Lower("Role/AZ@[" + kelvin + "É"); got != "role/az@["+kelvin+"É" {
		t.Errorf("Lower gives %q", got)
	}
	if !EqualFold("mapRoles", "MAPROLES") {
		t.Error("case counts")
	}
	for _, other := range []string{kelvin, "kk", "", "j"} {
		if EqualFold("k", other) {
			t.Errorf("%q passes for k", other)
		}
	}
}
