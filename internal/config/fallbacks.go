package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
)

const defaultMaxPriceFactor = 2.0

// AutoFallbacks says which offers of the catalogue follow a pool's listed fallbacks.
type AutoFallbacks struct {
	// Locations is never empty. Its order decides between offers of one price.
	Locations []string
	// MaxPriceFactor bounds an offer's price, as a multiple of the first choice's.
	MaxPriceFactor float64
	Where          string
}

func (l *loader) autoFallbacks(path string, first Choice, written *AutoFallbacksConfig) *AutoFallbacks {
	if written == nil || !lo.FromPtrOr(written.Enabled, true) {
		return nil
	}
	auto := &AutoFallbacks{
		MaxPriceFactor: lo.FromPtrOr(written.MaxPriceFactor, defaultMaxPriceFactor), Where: path + ".autoFallbacks",
	}
	if auto.MaxPriceFactor <= 0 {
		l.fatalf(auto.Where+".maxPriceFactor",
			"%v is not above zero; give a multiple of the first choice's price, such as 1.5", auto.MaxPriceFactor)
	}
	lower := lo.Map(written.Locations, func(location string, _ int) string { return strings.ToLower(location) })
	auto.Locations = lo.Uniq(lo.Compact(lower))
	if len(auto.Locations) == 0 {
		auto.Locations = []string{first.Location}
	}
	return auto
}

// parseFallback reads a location or a server type that stands alone.
func parseFallback(text string) (Fallback, bool) {
	text = strings.ToLower(text)
	if locationName.MatchString(text) {
		return Fallback{Location: text}, true
	}
	return Fallback{ServerType: text}, serverTypeName.MatchString(text)
}

func (l *loader) choices(path string, first Choice, fallbacks []Fallback) []Choice {
	choices := []Choice{first}
	for i, fallback := range fallbacks {
		choice := Choice{
			Offer: offerOf(cmp.Or(fallback.ServerType, first.ServerType), cmp.Or(fallback.Location, first.Location)),
			Where: fmt.Sprintf("%s.fallbacks[%d]", path, i),
		}
		if fallback == (Fallback{}) && l.explained(choice.Where) {
			continue
		}
		if hasOffer(choices, choice.Offer) {
			l.fatalf(choice.Where, "%s in %s is already a choice of this pool; give another serverType or location",
				choice.ServerType, choice.Location)
			continue
		}
		choices = append(choices, choice)
	}
	return choices
}

func (l *loader) sizes(path string, choices []Choice, serverTypes []string) []Choice {
	var sizes []Choice
	for i, serverType := range serverTypes {
		size := Choice{Offer: offerOf(serverType, choices[0].Location), Where: fmt.Sprintf("%s.sizes[%d]", path, i)}
		switch {
		case serverType == "":
		case !ValidLabelValue(serverType):
			l.fatalf(size.Where, "%s is not one server type; write a list such as %s",
				quoteShort(serverType, "the value"), examples["sizes"])
		case size.Offer == choices[0].Offer:
			l.fatalf(size.Where, "%s is the pool's own type; list only larger ones", size.ServerType)
		case hasOffer(choices, size.Offer):
			l.fatalf(size.Where, "%s in %s is also a fallback; remove the fallback, as the sizes are tried before it",
				size.ServerType, size.Location)
		case hasOffer(sizes, size.Offer):
			l.fatalf(size.Where, "%s is listed twice; remove one", size.ServerType)
		default:
			sizes = append(sizes, size)
		}
	}
	return sizes
}

// offerOf takes the names in any letter case.
func offerOf(serverType, location string) Offer {
	return Offer{ServerType: strings.ToLower(serverType), Location: strings.ToLower(location)}
}

func hasOffer(choices []Choice, offer Offer) bool {
	return slices.ContainsFunc(choices, func(c Choice) bool { return c.Offer == offer })
}
