package price

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// userFile is prices.json.
type userFile struct {
	Models map[string]userModel `json:"models"`
}

type userModel struct {
	rates
	Except []struct {
		Tier string `json:"tier"`
		Over int64  `json:"over"`
		rates
	} `json:"except"`
}

func (f userFile) list() (list, error) {
	byName := map[string]tariffs{}
	for _, written := range slices.Sorted(maps.Keys(f.Models)) {
		name := lower(written)
		listed, err := f.Models[written].tariffs()
		switch {
		case err != nil:
			return list{}, fmt.Errorf("model %q %w", written, err)
		case strings.Contains(strings.Trim(name, "*"), "*"):
			return list{}, fmt.Errorf("model %q: a * may only begin or end a name", written)
		case byName[name] != nil:
			return list{}, fmt.Errorf("model %q is listed twice", name)
		}
		byName[name] = listed
	}
	return newList(byName), nil
}

func (m userModel) tariffs() (tariffs, error) {
	listed := tariffs{{rates: m.rates}}
	for _, e := range m.Except {
		if tierOf(e.Tier) == standard && e.Over <= 0 {
			return nil, errors.New(`has an exception that names no "tier" and no size "over" which it applies`)
		}
		listed = append(listed, tariff{Tier: tierOf(e.Tier), Over: e.Over, rates: e.rates})
	}
	negative := func(rate *float64) bool { return rate != nil && *rate < 0 }
	for _, t := range listed {
		if t.Input == nil {
			return nil, errors.New(`has no "input" price`)
		}
		all := []*float64{
			t.Input, t.Output, t.CacheRead, t.CacheWrite, t.CacheWriteHour,
			t.Reasoning, &t.Requests, t.WebSearches, t.FileSearches,
		}
		if slices.ContainsFunc(all, negative) {
			return nil, errors.New("has a negative price")
		}
	}
	// The last tariff that applies counts, so the largest size must come last.
	slices.SortStableFunc(listed, func(a, b tariff) int { return cmp.Compare(a.Over, b.Over) })
	return listed, nil
}

// findOwn returns what the user's list has for a model. A name with a provider
// before it, as the sender or the table spells that, comes before the name alone.
func findOwn(own list, provider, model string) tariffs {
	if len(own.byName) == 0 {
		return nil
	}
	var all []string
	for id, names := range spellings(provider, model) {
		for _, prefix := range []string{lower(provider), id} {
			for _, name := range names {
				if prefix != "" {
					all = append(all, prefix+"/"+name)
				}
			}
		}
		all = append(all, names...)
	}
	return own.find(all)
}
