// Package conformance compares snug with the Kubernetes code that this module links anyway.
package conformance

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"math"
	"math/rand"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/utils/ptr"
)

var (
	seed      = flag.Int64("seed", 1, "of the random selectors and devices")
	selectors = flag.Int("selectors", 1500, "how many random selectors to try")
)

const driver = "gpu.nvidia.com"

var (
	texts = []string{"", "gpu", "mig", "NVIDIA H100 80GB", "nvidia-h100", "a.b", "aab", "12", "-3",
		"+7", "1.2.3", "40Gi", "größe", "a\nb", driver, "dra.net"}
	versions = []string{"1.2.3", "1.2.3+b.01", "1.10.0", "9.0.0", "1.2.3-rc.1", "1.2.3-rc.10",
		"1.2.3-rc.2", "1.2.3-rc", "1.2.3-1", "1.2.3-a-b"}
	quantities = []string{"0", "1", "40Gi", "40960Mi", "43G", "1.5", "1500m", "1e3", "1k", "-2", "0.5Ki"}
	integers   = []int64{0, 1, 2, 3, 7, -1, math.MaxInt64, math.MinInt64}
)

// A grammar's rules. <name> stands for one of that rule's choices; the first needs no depth.
var grammar = map[string][]string{
	"bool": {"<attrs>.b", "<bool> && <bool>", "<bool> || <bool>", "(<bool> || <bool>) && <bool>",
		"!(<bool>)", "!<any>", "true", "false", "<any>", "device.allowMultipleAllocations",
		"<string> <relation> <string>", "<int> <relation> <int>", "(<bool>) <relation> (<bool>)",
		"<quantity> <equal> <quantity>", "<version> <equal> <version>", "<any> <relation> <any>",
		"has(<attrs>.<name>)", "has(<caps>.memory)", "'<name>' in <attrs>", "<string> in <caps>",
		"<string> in device.attributes", "<domain> in device.capacity",
		"<string> in [<text>, <text>,]", "<int> in [1, 2, -1]", "<any> in [true]",
		"<version> in [semver('1.2.3')]", "<string>.<test>(<string>)", "<string>.matches(r'<regex>')",
		"<text>.matches(r'(?i)<regex>')", "matches(<attrs>.s, r'^<regex>$')", "<attrs>.s.matches(<string>)",
		"<attrs>.s.matches(r'<regex>')", "<quantity>.<than>(<quantity>)", "<version>.<than>(<version>)",
		"(<bool> ? <bool> : <bool>)", "cel.bind(v, <attrs>, v.<name> == <any> || has(v.i))",
		"cel.bind(v, <any>, cel.bind(w, <int>, <bool> || v == w))", "cel.bind(v, [1, 2], <int> in v)",
		"[<text>, <text>].<every>(v, <string>.contains(v))", "[0, 1].<every>(v, <int> / v > 0)",
		"<attrs>.?<name>.orValue(<bool>)", "<bool> // note\n"},
	"int": {"<attrs>.i", "<digit>", "<digit>", "-<digit>", "9223372036854775807", "<any>", "-<any>",
		"<int> <arithmetic> <int>", "(<int> <arithmetic> <int>)", "int(<string>)", "int(<any>)",
		"size(<string>)", "<string>.size()", "<quantity>.compareTo(<quantity>)",
		"<version>.compareTo(<version>)", "<version>.<part>()", "(<bool> ? <int> : <int>)"},
	"string": {"<attrs>.s", "<text>", "<text>", "device.driver", "<any>", "<string>.lowerAscii()",
		"<string>.upperAscii()", "<string>.substring(<int>)", "<string>.substring(<digit>, <int>)",
		"(<string> + <text>)", "string(<any>)", "string(<int>)", "<attrs>.?s.orValue(<text>)"},
	"quantity": {"<caps>.memory", "<caps>['cores']", "quantity('<amount>')", "quantity('<amount>')",
		"quantity(<string>)", "<caps>.?memory.orValue(quantity('1'))"},
	"version": {"<attrs>.v", "semver('<release>')", "semver('<release>')", "semver(<string>)", "<any>"},
	"any":     {"<attrs>.<name>", "<attrs>['<name>']", "<attrs>[<string>]"},
	"attrs":   {"device.attributes[<domain>]"},
	"caps":    {"device.capacity[<domain>]"},
	"domain":  {"'" + driver + "'", `"` + driver + `"`, "device.driver", "'" + driver + "'", "'dra.net'"},
	"regex": {"<atom>", "<atom><regex>", "<atom><repeat><regex>", "<regex>|<regex>", "^<regex>",
		"<regex>$", "(<regex>)<repeat>", "(?:<regex>)<regex>", ".*<regex>", "<atom><repeat>"},
	"atom": {"a", "b", ".", "g", "H", "1", "0", " ", "-", `\.`, `\d`, `\w`, `\W`, `\s`, `\S`, "[a-c]",
		"[^a-z]", "[A-Z0-9]", `[\d-]`, "[-a.]", `[^\W_]`, "[--a]"},
	"repeat":     {"*", "+", "?", "*?", "+?", "{2}", "{0}", "{1,}", "{0,2}", "{2,3}?"},
	"name":       {"b", "i", "s", "v", "x", "x", "missing"},
	"relation":   {"==", "==", "!=", "<", "<=", ">", ">="},
	"equal":      {"==", "!="},
	"arithmetic": {"+", "-", "*", "/", "%"},
	"test":       {"contains", "startsWith", "endsWith"},
	"than":       {"isLessThan", "isGreaterThan"},
	"every":      {"all", "exists"},
	"part":       {"major", "minor", "patch"},
	"digit":      {"0", "1", "2", "3", "7"},
	"amount":     append([]string{"1n", "1500u", "0.0001", "9Ei", "1e-1", "x"}, quantities...),
	"release":    append([]string{"1.2", "01.2.3"}, versions...),
}

func init() {
	for _, text := range texts {
		grammar["text"] = append(grammar["text"], strconv.Quote(text))
	}
}

func pick[T any](random *rand.Rand, choices []T) T {
	return choices[random.Intn(len(choices))]
}

func expand(random *rand.Rand, rule string, depth int) string {
	choices := grammar[rule]
	rest := pick(random, choices)
	if depth <= 0 && strings.Contains(strings.Join(choices, ""), "<"+rule+">") || depth < -3 {
		rest = choices[0]
	}
	var out strings.Builder
	for {
		before, after, _ := strings.Cut(rest, "<")
		name, after, found := strings.Cut(after, ">")
		if !found {
			return out.String() + rest
		}
		out.WriteString(before + expand(random, name, depth-1))
		rest = after
	}
}

// damage makes a typing mistake, which tries the syntax and the types that Kubernetes refuses.
func damage(random *rand.Rand, selector string) string {
	runes := []rune(selector)
	at := random.Intn(len(runes))
	mistake := pick(random, []string{"", "", "!", "-", "(", ")", "[", "]", "{", "'", `\`, ".", ",", "?",
		"*", "1", "u", " ", "\n", " in ", " + 1", " == 'a'"})
	return string(runes[:at]) + mistake + string(runes[at+random.Intn(2):])
}

func randomDevice(random *rand.Rand) cel.Device {
	device := cel.Device{
		Driver:                   driver,
		AllowMultipleAllocations: ptr.To(random.Intn(2) == 0),
		Attributes:               map[resourceapi.QualifiedName]resourceapi.DeviceAttribute{},
		Capacity:                 map[resourceapi.QualifiedName]resourceapi.DeviceCapacity{},
	}
	for _, domain := range []string{pick(random, []string{"", driver + "/"}), "dra.net/"}[:1+random.Intn(2)] {
		values := []resourceapi.DeviceAttribute{{BoolValue: ptr.To(random.Intn(2) == 0)},
			{IntValue: ptr.To(pick(random, integers))}, {StringValue: ptr.To(pick(random, texts))},
			{VersionValue: ptr.To(pick(random, versions))}}
		for i, value := range append(values, pick(random, values)) {
			device.Attributes[resourceapi.QualifiedName(domain+"bisvx"[i:i+1])] = value
		}
		for _, name := range []string{"memory", "cores"}[:1+random.Intn(2)] {
			amount := resourceapi.DeviceCapacity{Value: resource.MustParse(pick(random, quantities))}
			device.Capacity[resourceapi.QualifiedName(domain+name)] = amount
		}
	}
	return device
}

// records is the input of tests/cel/answers.c.
type records struct{ bytes.Buffer }

func (r *records) add(kind string, name, value any) {
	fmt.Fprintf(r, "%s\x00%v\x00%v\x00", kind, name, value)
}

func (r *records) addDevice(device cel.Device) {
	bit := map[bool]int{true: 1}
	r.add("device", device.Driver, bit[*device.AllowMultipleAllocations])
	for name, value := range device.Attributes {
		switch {
		case value.BoolValue != nil:
			r.add("bool", name, bit[*value.BoolValue])
		case value.IntValue != nil:
			r.add("int", name, *value.IntValue)
		case value.StringValue != nil:
			r.add("string", name, *value.StringValue)
		default:
			r.add("version", name, *value.VersionValue)
		}
	}
	for name, capacity := range device.Capacity {
		r.add("quantity", name, capacity.Value.String())
	}
}

func kubernetesAnswer(program cel.CompilationResult, device cel.Device) string {
	if program.Error != nil {
		return "invalid"
	}
	matches, _, err := program.DeviceMatches(context.Background(), device)
	if err != nil {
		return "error"
	}
	return strconv.FormatBool(matches)
}

func TestSelectorsAnswerAsInKubernetesOrAreUnchecked(t *testing.T) {
	if os.Getenv("SNUG_BIN") == "" {
		t.Skip("SNUG_BIN must name the folder that holds cel-answers")
	}
	type trial struct{ selector, device, want string }
	var trials []trial
	var input records
	random := rand.New(rand.NewSource(*seed))
	compiler := cel.GetCompiler(cel.Features{EnableConsumableCapacity: true})
	for i := range *selectors {
		selector := expand(random, "bool", 1+random.Intn(4))
		if i%4 == 0 {
			selector = damage(random, selector)
		}
		program := compiler.CompileCELExpression(selector, cel.Options{DisableCostEstimation: true})
		for range 6 {
			device, start := randomDevice(random), input.Len()
			input.addDevice(device)
			shown := strings.ReplaceAll(string(input.Bytes()[start:]), "\x00", " ")
			trials = append(trials, trial{selector, shown, kubernetesAnswer(program, device)})
			input.add("selector", selector, "")
		}
	}

	command := exec.Command(filepath.Join(os.Getenv("SNUG_BIN"), "cel-answers"))
	command.Stdin, command.Stderr = &input, os.Stderr
	output, err := command.Output()
	answers := strings.Fields(string(output))
	if err != nil || len(answers) != len(trials) {
		t.Fatalf("%d answers for %d trials: %v", len(answers), len(trials), err)
	}
	valid, agreed, reported := 0, map[string]int{}, ""
	for i, trial := range trials {
		if trial.want != "invalid" {
			valid++
		}
		if answers[i] == trial.want {
			agreed[trial.want]++
		} else if answers[i] != "unchecked" && trial.selector != reported {
			reported = trial.selector
			t.Errorf("%q is %s, and %s in Kubernetes, on %q", reported, answers[i], trial.want, trial.device)
		}
	}
	t.Logf("%d trials, %d of them valid; agreed on %v", len(trials), valid, agreed)
	if min(agreed["true"], agreed["false"], agreed["error"]) < valid/10 ||
		agreed["true"]+agreed["false"]+agreed["error"] < valid*8/10 {
		t.Error("too few answers to tell")
	}
}
