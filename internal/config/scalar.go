package config

import (
	"math"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// printedFloat matches 1.61547269e+08, 1.61547269E8 and 161547269.0, but not
// what could well be a name, such as 1e5 or 2.0.
var printedFloat = regexp.MustCompile(`^(\d[eE]\+\d+|\d\.\d+[eE]\+?\d+|\d{3,}\.0+)$`)

// groupedThousands matches 1.000 and 12.500, as much of Europe writes thousands. No price has three decimals.
var groupedThousands = regexp.MustCompile(`^[1-9]\d{0,2}\.\d{3}$`)

// scalar reads text as what its place calls for, quoted or not.
func (d *decoder) scalar(path string, n *yaml.Node, to reflect.Type) any {
	text := n.Value
	if n.Tag == "!!binary" && n.Decode(&text) != nil {
		d.fatalf(path, "the value after !!binary is not base64; correct it")
		return nil
	}
	if to == reflect.TypeFor[Secret]() {
		return text
	}
	text = strings.TrimSpace(text)
	switch value, ok := parseScalar(text, to); {
	case text == "":
	case to.Kind() == reflect.Slice && (!strings.Contains(text, ",") || strings.HasSuffix(path, ".windows")):
		return d.list(path, n) // Only a window may have a comma. Elsewhere, several items were meant.
	case !ok:
		d.wrongShape(path, n, to)
	case to == reflect.TypeFor[Amount]() && groupedThousands.MatchString(text):
		d.noticef(path, "%s has a decimal point, so it is less than a thousand; did you mean %s?",
			text, strings.Replace(text, ".", "", 1))
		fallthrough
	default:
		return value
	}
	return nil
}

func parseScalar(text string, to reflect.Type) (value any, ok bool) {
	switch to {
	case reflect.TypeFor[NameOrID]():
		return nameOrID(text), true
	case reflect.TypeFor[PrimaryIPsConfig]():
		return parsePrimaryIPs(text), true
	case reflect.TypeFor[Taint]():
		return parseTaint(text)
	case reflect.TypeFor[Fallback]():
		return parseFallback(text)
	case reflect.TypeFor[AutoFallbacksConfig]():
		enabled, ok := boolean(text)
		return AutoFallbacksConfig{Enabled: &enabled}, ok
	case reflect.TypeFor[bool]():
		return boolean(text)
	case reflect.TypeFor[int64]():
		return wholeNumber(text)
	case reflect.TypeFor[Share]():
		if percent, ok := strings.CutSuffix(text, "%"); ok {
			share, ok := number(strings.TrimSpace(percent))
			return share / 100, ok
		}
		return number(text)
	case reflect.TypeFor[Amount](), reflect.TypeFor[float64]():
		return number(text)
	}
	return text, to.Kind() == reflect.String
}

// boolean also takes YAML's older words.
func boolean(text string) (value, ok bool) {
	text = strings.ToLower(text)
	value, err := strconv.ParseBool(text)
	value = value || text == "yes" || text == "on"
	return value, err == nil || value || text == "no" || text == "off"
}

func number(text string) (float64, bool) {
	value, err := strconv.ParseFloat(text, 64)
	return value, err == nil && !math.IsNaN(value) && !math.IsInf(value, 0)
}

// wholeNumber also reads 60.0 and 1.61547269e+08, as tools write them whose only number is a float.
func wholeNumber(text string) (int64, bool) {
	const largestExact = 1 << 53
	value, ok := number(text)
	return int64(value), ok && value == math.Trunc(value) && math.Abs(value) < largestExact
}

// nameOrID turns an id that a template printed as a float back into that id.
func nameOrID(text string) string {
	if id, ok := wholeNumber(text); ok && printedFloat.MatchString(text) {
		return strconv.FormatInt(id, 10)
	}
	return text
}
