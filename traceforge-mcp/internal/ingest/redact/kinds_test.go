package redact

import (
	"encoding/base64"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/rawjson"
)

func assertAll(t *testing.T, dir string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		assertRedacts(t, dir, text)
	}
}

func TestPasswordsInAddresses(t *testing.T) {
	assertAll(t, t.TempDir(),
		"postgresql://shop:‹password:ab/cd›@db.example:5432/shop\namqp://shop:‹password:ab@cd›@mq.example/",
		"mysql://root:‹password:a@b/c?d#e›@db.example/app mongodb://ada:‹password:12/ab›@db/app redis://:‹password:/ab›@cache",
		"smtp://ada@example.com:‹password:pw›@mail.example:587,https://bo:‹password:p/w›@example.com/users/a@b.example",
		"https://ada:‹password:pw›@example.com/@ada https://‹password:"+invented("", 30)+"›@git.example/repo.git",
		`data: {"url":"https:\/\/ada:‹password:pw›@example.com\/"}`,
		`dsn := "root:‹password:p@ss›@tcp(db:3306)/app"`,
		"jdbc:oracle:thin:scott/‹password:tiger›@db:1521 and sqlplus -S scott/‹password:tiger›@db",
		"jdbc:postgresql://db/app?user=ada&password=‹field:swordfish›&ssl=true",
		"machine example.com\n  login ada\n  password ‹password:swordfish›\n",
		"http://localhost:3000/@vite/client http://localhost:${PORT}/a@b redis://db:6379/0?user=a@b.example",
		"https://registry.example/@scope/pkg@1.2:3 oci://ghcr.example/app:v1@sha256:0f git@example.com:a/b.git",
	)
}

func TestPasswordsInConnectionStrings(t *testing.T) {
	assertAll(t, t.TempDir(),
		"Driver={ODBC Driver 18};Server=sql.example;Uid=ada;Pwd=‹field:swordfish›;Encrypt=yes",
		"Server=db;PWD=‹field:{a;b}}c}›;Database=app",
		"Server=db; User Id=ada; Password=‹field:two (words), more›; Pooling=true",
		`Password=‹field:swordfish›;Server=db and Server=db;Password="‹field:a;b›";`,
		"DSN=x;UID=ada;pwd=‹field:abc›\nServer = db; Password = ‹field:swordfish›;",
		"host=db user=ada password=‹field:swordfish› dbname=app",
		"cache:6379,password=‹field:swordfish›,ssl=True",
		"spring.datasource.password=‹field:swordfish›\nDB_PASS=‹field:p&ss;w0rd›\nMYSQL_PWD=‹field:pa(ss1›\n",
		"  POSTGRES_PASSWORD: ‹field:swordfish›\n  password: ‹field:p@ss,word›\n",
		`<password>‹field:two words›</password><add key="Password" value="‹field:pw›"/>`,
		"CREATE USER ada WITH PASSWORD '‹password:it''s›'; ALTER USER bo IDENTIFIED BY '‹password:pw›';",
		`{"user":"ada","pass":"‹field:hunter2›","pwd":"‹field:swordfish›"}`,
		`PWD=/home/ada OLDPWD=/tmp Server=db;Pwd={pwd};Password=${PW} --- PASS: TestV2Api (0.1s)`,
		`{"pwd":"C:\\work","pass":"yes"}`,
		"connect(user=user, password=pw)\nconnect(\n  password=pw,\n  api_key=self.key2,\n)\nAPI_KEY: string",
	)
}

func TestPasswordsInCommandLines(t *testing.T) {
	assertAll(t, t.TempDir(),
		"curl -u ada:‹password:pw› https://example.com && curl --user 'ada:‹password:two words›' -X POST",
		"/usr/bin/curl -H 'a; b' -sSu ada:‹password:pw› --proxy-user=bo:‹password:pw› -uada:‹password:a:b›",
		"curl https://example.com \\\n  -H x \\\n  -u \"ada:‹password:pw›\"",
		`bash -c "curl -u \"ada:‹password:pw›\" x"`,
		"mysql -uroot -p‹password:pw› app; mysqldump -p'‹password:two words›' app; mysql -p app",
		`curl https://example.com/?a=1&b=2 -u "ada:‹password:two words›"`,
		"aws configure set aws_secret_access_key ‹field:abc› && npm config set fund false",
		"sshpass -p ‹password:pw› ssh -p 22 host | redis-cli -p 6379 -a ‹password:pw›",
		"docker login -u ada -p ‹password:pw› && mkdir -p out && sqlcmd -U sa -P ‹password:pw›",
		"openssl rsa -passin pass:‹password:pw› && keytool -storepass ‹field:changeit›",
		"--password ‹field:swordfish› --db-password=‹field:swordfish› -Dpassword=‹field:swordfish›",
		`["curl","-u","ada:‹password:pw›","https://example.com"]`,
		`{"command":"mysql","args":["-u","root","-p‹password:pw›"]}`,
		`run(['curl', '-u', 'ada:‹password:pw›', 'https://example.com'])`,
		"docker run -u 1000:1000 --name mongo -p 27017:27017 mongo; curl -u ada https://example.com; curl -u $U:$PW x",
		"curl x | sort -u a:b; date -u +%H:%M; use the --password option; --password string; --password PASSWORD",
	)
}

func TestNamesBesideTheirValues(t *testing.T) {
	assertAll(t, t.TempDir(),
		`[{"value":"‹field:pw›","name":"DB_PASSWORD"},{"value":"80","name":"PORT"}]`,
		`{"name":"API_KEY","display_name":"x","type":"plain","value":"‹field:k›"}`,
		`{"ParameterKey":"DBPassword","ParameterValue":"‹field:pw›"}`,
		`{"env.0.name":"PORT","env.0.value":"80","env.1.name":"API_KEY","env.1.value":"‹field:k›"}`,
		`{"key":"db.password","value":{"stringValue":"‹field:pw›"}}`,
		`[["x-api-key","‹field:k›"],["accept","json"]]`,
		`{"http.request.header.x-api-key":["‹field:k›"],"header.x-api-key.0":"‹field:k›"}`,
		"- name: PORT\n  value: 80\n- name: DB_PASSWORD\n  value: ‹field:pw›\n- name: LEVEL\n  value: debug",
		`[{'value': '‹field:pw›', 'name': 'DB_PASSWORD'}, Var(name='PORT', value='80'), (b'x-api-key', b'‹field:k›')]`,
		`{"required":["password","email"],"name":"password","valueFrom":{"key":"password"}}`,
		`form.get('password', 'none'), ('password', 'email', 'name')`,
	)
}

func TestEscapedAndCutOffJSON(t *testing.T) {
	assertAll(t, t.TempDir(),
		`log "{\"body\":\"{\\\"password\\\":\\\"‹field:a\\\\\\\"b›\\\",\\\"user\\\":\\\"ada\\\"}\"}"`,
		`log "{\"password\":\"‹field:cut›" attempt=2`,
		`log {"password": "‹field:+a)›", "secret": "‹field: b›"}`,
		`[{"pass\u0077ord":"‹field:pw›"},{"name":"API_KEY","value":"‹field:cut sh›`,
		`{"body":"{\"user\":\"ada\",\"password\":\"‹field:cut sh›`,
		`os.environ["API_KEY"] = "‹field:k›"`,
	)
}

func TestListedFieldsInEveryShape(t *testing.T) {
	dir := withSettings(t, `{"fields": ["ssn", "home_address"]}`)
	assertAll(t, dir,
		`{"customer.home_address.street":"‹field:1 Main St›","home_address.lines.0":"‹field:a›","ssn[0]":"‹field:1›","home_address_kind":"flat"}`,
		`{"key":"user.ssn","value":"‹field:1›"}`,
		`{'tier': 'gold', 'home_address': ‹field:{'street': '1 } St', 'lines': ['a']}›, 'ssn': ‹field:12›, 'n': 1}`,
		`Customer(home_address=‹field:Address(street="1 (b", town='x')›, ssn=‹field:Decimal('1')›, tier='gold')`,
		`tier='gold' ssn='‹field:1›' home_address=‹field:['a', 'b']› dict_items([('ssn', '‹field:1›')]) ssn=None`,
		"Home address: ‹field:1 O'Neil St (rear), Eastwick›\ntier: gold",
		"home_address:\n  ‹field:street: 1 Main St\n  town: Eastwick›\ntier: gold",
		"user[home_address][street]=‹field:Main›&tier=gold <home_address>‹field:<town>x</town>›</home_address>",
		`{'home_address': ‹field:{'street': '1 Main›`,
	)
	for before, after := range map[string]string{
		`{"key":"ssn","value":{"intValue":"1"}}`:           `{"key":"ssn","value":"[REDACTED:field]"}`,
		`data: {"home_address":{"town":"x"},"tier":"top"}`: `data: {"home_address":"[REDACTED:field]","tier":"top"}`,
		`{"ssn":1,"home_address":{"town":"East`:            `{"ssn":"[REDACTED:field]","home_address":"[REDACTED:field]"`,
	} {
		assert.Equal(t, after, redacted(t, dir, before))
	}
}

func TestFilesInBase64Stay(t *testing.T) {
	dir := withSettings(t, `{"patterns": ["[+-][0-9]{3}"], "fields": ["pin"]}`)
	noise := make([]byte, 600)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	chance := "/" + invented("AIza", 35) + "+AKIA" + strings.Repeat("Z7", 8) + "+123"
	long := base64.StdEncoding.EncodeToString(noise) + chance + "/pin="
	wrapped := regexp.MustCompile(".{76}").ReplaceAllString(strings.Repeat("A", 76)+chance+long[:700], "$0\r\n")
	for _, file := range []string{long, "iVBORw0KGgo" + chance, base64.URLEncoding.EncodeToString(noise) + "-123", "data:image/avif;base64,AAAA" + chance} {
		for _, shape := range []string{"%", `{"source":{"type":"base64","data":"%"}}`, `{'b64_json': '%'}`, "![a](%) PASSWORD=‹field:pw›"} {
			assertRedacts(t, dir, strings.ReplaceAll(shape, "%", file))
		}
	}
	assertAll(t, dir,
		wrapped,
		`data: {"data":"`+strings.ReplaceAll(long, "/", `\/`)+`"}`,
		long+"\n‹aws-key:AKIA"+strings.Repeat("Z7", 8)+"›",
		`{"password":"‹field:`+long+`›"}`,
		strings.Repeat("/folder", 40)+"/‹google-key:"+invented("AIza", 35)+"›/file",
	)
}

func TestAnyJumbleOfSyntaxKeepsJSONValid(t *testing.T) {
	pieces := strings.Split("pin~password~Pwd~name~value~a1~é~curl~mysql~ -u~ -p~--~://~@~@tcp(~sqlplus ~machine ~with password '~"+
		"=~:~;~,~ ~\n~\r~\\~\"~'~(~)~[~]~{~}~<pin>~</pin>~>~/~.0~|~b~;base64,", "~")
	pieces = append(pieces, "cookie", " -b ", "expires", "?key=", "ENV ", "A_KEY", "|| ", `variable "`, " default ", "data:", "kind: Secret",
		"\t", "\tTRUE\t/", "`", "** ", "%3D", "%2", "\x1b[", `\u00`, "&amp;", "1Q~", ":AA", "_mmk", "tfk_", "Private-Lines: ", "str", `\n`,
		"cGFzc3dvcmQ9aHVudGVyMnh4", "70617373776f72643d6131623263", keyLine, pemLine("BEGIN"), pemLine("END"))
	r := redactor{userRules: userRules{fields: []string{"pin"}}, memo: new(memo)}
	random := rand.New(rand.NewPCG(1, 2))
	for range 50_000 {
		var jumble strings.Builder
		for range 1 + random.IntN(12) {
			jumble.WriteString(pieces[random.IntN(len(pieces))])
		}
		text := inJSON(t, jumble.String())
		require.NotPanics(t, func() { text = apply(text, r.find(text, 0)) }, "%q", &jumble)
		require.True(t, jsontext.Value(text).IsValid(rawjson.Lenient), "%q", &jumble)
	}
}
