package render

import (
	"encoding/json"
	"io"
	"regexp"
	"strings"

	"github.com/coreos/go-systemd/v22/unit"
	"github.com/pelletier/go-toml/v2"
	"sigs.k8s.io/yaml"
)

// object is a node of a JSON, YAML or TOML document. Real encoders keep each value text.
type object = map[string]any

// must guards encoders that are given only strings, numbers, lists and maps, and so cannot fail.
func must(data []byte, err error) string {
	if err != nil {
		panic(err)
	}
	return string(data)
}

func asYAML(document object) string { return header + must(yaml.Marshal(document)) }
func asTOML(document object) string { return header + must(toml.Marshal(document)) }
func asJSON(document any) string    { return must(json.MarshalIndent(document, "", "  ")) + "\n" }

// put sets a key unless the value is empty, so that the program's own default applies.
func put[T string | []string | map[string]string](o object, key string, value T) {
	if len(value) > 0 {
		o[key] = value
	}
}

// section takes Name=value lines.
func section(name string, lines ...string) *unit.UnitSection {
	s := &unit.UnitSection{Section: name}
	for _, line := range lines {
		key, value, _ := strings.Cut(line, "=")
		s.Entries = append(s.Entries, &unit.UnitEntry{Name: key, Value: value})
	}
	return s
}

func unitFile(path, service string, sections ...*unit.UnitSection) File {
	return text(path, header+must(io.ReadAll(unit.SerializeSections(sections))), Restart(service))
}

// serviceFile is a service that starts at boot.
func serviceFile(name string, unitLines, serviceLines []string) File {
	return unitFile(UnitPath(name), name,
		section("Unit", unitLines...), section("Service", serviceLines...), section("Install", "WantedBy=multi-user.target"))
}

// keepRunning are the lines of a service that must never stay down.
var keepRunning = []string{"Restart=always", "RestartSec=3"}

var (
	plainWord   = regexp.MustCompile(`^[-A-Za-z0-9_./:=,+]+$`)
	unitEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "%", "%%", "$", "$$", "\n", `\n`, "\r", `\r`)
)

// command joins words so that systemd expands nothing in them.
func command(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		if quoted[i] = word; !plainWord.MatchString(word) {
			quoted[i] = `"` + unitEscapes.Replace(word) + `"`
		}
	}
	return strings.Join(quoted, " ")
}
