package redact

import "strings"

// prefixed lists the credentials that start in a way of their issuer's own. Where
// two find the same one, the first names it.
var prefixed = []struct {
	kind     string
	prefixes string // with spaces between them
	match    matcher
}{
	{"anthropic-key", "sk-ant-", key(20, "-_")},
	{"openai-key", "sk-proj-", key(20, "-_")},
	{"api-key", "sk-", keyUnlessPhrase},
	{"google-key", "AIza", keyOfLength(35, "-_")},
	{"google-key", "GOCSPX-", key(20, "-_")},
	{"google-token", "ya29.", key(20, "-_.")},
	{"google-token", "1//0", randomKey(40, "-_")},
	{"xai-key", "xai-", key(40, "")},
	{"groq-key", "gsk_", key(40, "")},
	{"perplexity-key", "pplx-", key(40, "")},
	{"huggingface-token", "hf_ api_org_", key(30, "")},
	{"replicate-token", "r8_", key(30, "")},
	{"langsmith-key", "lsv2_", key(30, "_")},
	{"aws-key", "AKIA ASIA ABIA ACCA", keyOfLength(16, "")},
	{"aws-key", "ABSK bedrock-api-key-", randomKey(28, "+/=")},
	{"github-token", "ghp_ gho_ ghu_ ghs_ ghr_", key(30, "")},
	{"github-token", "github_pat_", key(30, "_")},
	{
		"gitlab-token", "glpat- glcbt- gldt- glffct- glft- glimt- glagent- gloas- glptt- glrt- glsoat- GR1348941",
		key(20, "-_."),
	},
	{"npm-token", "npm_", key(36, "")},
	{"pypi-token", "pypi-AgE", key(40, "-_")},
	{"slack-token", "xoxb- xoxp- xoxa- xoxr- xoxs- xoxo- xoxe- xoxe. xoxc- xoxd- xapp-", key(20, "-.")},
	{"slack-webhook", "hooks.slack.com/services/ hooks.slack.com/workflows/ hooks.slack.com/triggers/", key(30, "/+")},
	{"stripe-key", "sk_live_ sk_test_ sk_prod_ rk_live_ rk_test_ rk_prod_", key(16, "")},
	{"stripe-key", "whsec_", key(24, "+/=")},
	{"sendgrid-key", "SG.", keyOfLength(66, "-_.=")},
	{"vault-token", "hvs. hvb. hvr.", key(24, "-_")},
	{"private-key", "AGE-SECRET-KEY-1", key(50, "")},
	{"jwt", "eyJ", jwt},

	// The rest are marked by their form, and not by their issuer.
	{"api-key", "sm_aat_ sm_pat_ sm_sat_ FLWSECK- NRAK- NRII- NRJS-", key(16, "-")},
	{"api-key", "FLWSECK_TEST-", key(12, "-")},
	{"api-key", "dop_v1_ doo_v1_ dor_v1_ dp.pt. dp.st. dp.sa. dp.ct. dt0c01. duffel_test_ duffel_live_ CLOJARS_ " +
		"pscale_tkn_ pscale_oauth_ pscale_pw_ rubygems_ shippo_live_ shippo_test_ shpat_ shpca_ shppa_ shpss_ " +
		"lin_api_ sntryu_ xkeysib- xsmtpsib- glsa_ sha256~ sq0atp- sq0csp- s-s4t2ud- s-s4t2af- tk-us- fio-u- " +
		"dnkey- HRKU- PMAK- ATATT3 AQVN EAAA fo1_ p8e- pnu_ rdme_ sgp_ squ_ sqp_ sqa_ tfp_ ntn_ sbp_ sb_secret_ " +
		"tvly- nvapi- csk- pcsk_ dckr_pat_ figd_ nfp_ tskey-", randomKey(22, "-_.=")},
	{"api-key", "ops_eyJ sntrys_eyJ eyJrIjoi glc_ fm1a_ fm1r_ fm2_", randomKey(32, "+/=_-")},
	{"api-key", "AKCp cmVmdGtu EZAK EZTK EAAM EAAC", randomKey(50, "")},
	{"api-key", "ico- dapi", keyOfLength(32, "")},
	{"api-key", "pul-", keyOfLength(40, "")},
	{"api-key", "LTAI", keyOfLength(20, "")},
	{"api-key", "API-", keyOfLength(26, "")},
	{"api-key", "4b1d", keyOfLength(38, "")},
	{"api-key", "pat", keyInGroups(2, 79, ".")},
	{"api-key", "A3-", keyInGroups(5, 36, "-")},
	{"api-key", "v1.0-", keyInGroups(2, 171, "-")},
	{"api-key", "pat. sat.", keyInGroups(3, 68, ".")},

	// Whoever has such an address may post to it.
	{"webhook", "discord.com/api/webhooks/ discordapp.com/api/webhooks/ webhook.office.com/webhookb2/ " +
		"outlook.office.com/webhook/ api.telegram.org/bot open.feishu.cn/open-apis/bot/v2/hook/ " +
		"maker.ifttt.com/trigger/", webhook(30)},
	{"webhook", "hooks.zapier.com/hooks/catch/", webhook(10)},
}

// key matches an anchor that starts a word and is followed by at least so many
// letters, digits and bytes of extra.
func key(least int, extra string) matcher {
	return func(text string, at, after int) (int, int, bool) {
		if !startsWord(text, at) {
			return at, at, false
		}
		end := withoutFullStop(text, skip(text, after, extra))
		return at, end, end-after >= least
	}
}

// keyThat is [key] with a condition on what follows the anchor.
func keyThat(least int, extra string, fits func(rest string) bool) matcher {
	atLeast := key(least, extra)
	return func(text string, at, after int) (int, int, bool) {
		start, end, secret := atLeast(text, at, after)
		return start, end, secret && fits(text[after:end])
	}
}

func withoutFullStop(text string, end int) int { return len(strings.TrimRight(text[:end], ".")) }

func keyOfLength(length int, extra string) matcher {
	return keyThat(length, extra, func(rest string) bool { return len(rest) == length })
}

func randomKey(least int, extra string) matcher { return keyThat(least, extra, isRandom) }

// keyInGroups matches a key of about the given length, in at least so many groups.
func keyInGroups(groups, length int, separator string) matcher {
	return keyThat(length, "-_"+separator, func(rest string) bool {
		return len(rest) <= length+1 && strings.Count(rest, separator) >= groups-1 &&
			isRandom(strings.ReplaceAll(rest, "-", ""))
	})
}

// keyUnlessPhrase spares the likes of sk-learn-compatible-estimators.
var keyUnlessPhrase = keyThat(20, "-_", func(rest string) bool { return !isPhrase(rest) })

var jwt = keyThat(30, "-_.", func(rest string) bool { return strings.Count(rest, ".") >= 2 })

// webhook matches the rest of an address's path.
func webhook(least int) matcher {
	return func(text string, _, after int) (int, int, bool) {
		end := skip(text, after, "-_/@:")
		return after, end, end-after >= least && hasDigit(text[after:end])
	}
}

// markedInside matches a key whose anchor comes after so many of its own bytes.
func markedInside(before, least int) matcher {
	return func(text string, at, after int) (int, int, bool) {
		start, end := at-before, withoutFullStop(text, skip(text, after, "-_.~="))
		if start < 0 || skip(text[:at], start, "-_.~") != at {
			return after, end, false
		}
		return start, end, end-after >= least && startsWord(text, start) && isRandom(text[start:end])
	}
}

// maxMindKey matches a licence key by its ending.
func maxMindKey(text string, at, after int) (int, int, bool) {
	from := max(0, at-maxName)
	start := from + wordStart(text[from:at])
	return start, after, at-start == 36 && isRandom(text[start:at])
}

// telegramToken matches a bot's number, a colon and its key.
func telegramToken(text string, at, after int) (int, int, bool) {
	start := len(strings.TrimRight(text[:at], digits))
	end := skip(text, after, "-_")
	return start, end, at-start >= 5 && end-after == 33
}
