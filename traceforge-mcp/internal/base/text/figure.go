package text

import (
	"fmt"
	"strconv"
	"time"
)

// Count returns n with a noun, in the plural where it must be.
func Count[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// Duration returns d to about three digits.
func Duration(d time.Duration) string { return Round(d).String() }

// Round rounds d as [Duration] does.
func Round(d time.Duration) time.Duration {
	unit := time.Duration(1)
	for unit < time.Second && d >= 1000*unit {
		unit *= 10
	}
	return d.Round(unit)
}

// Guessed marks a cost of which some calls' part is only a guess.
func Guessed(cost string, calls int64) string {
	if calls == 0 {
		return cost
	}
	return fmt.Sprintf("~%s (%d guessed)", cost, calls)
}

// Dollars returns a cost, and says so if it leaves out unpriced calls.
func Dollars(usd float64, unpricedCalls int64) string {
	amount := "$" + strconv.FormatFloat(usd, 'f', -1, 64)
	switch {
	case unpricedCalls == 0:
		return amount
	case usd == 0:
		return "unpriced"
	}
	return fmt.Sprintf("%s + %d unpriced", amount, unpricedCalls)
}
