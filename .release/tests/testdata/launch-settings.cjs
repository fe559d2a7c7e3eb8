// Usage: node launch-settings.cjs TOOLS EXTENSION_FOLDER ANSWERS_JSON
// Prints how a host would start an unpacked extension, given the user's answers.
const { createRequire } = require("node:module");

const [tools, extensionPath, answers] = process.argv.slice(2);
const { getMcpConfigForManifest } = createRequire(`${tools}/node/`)("@anthropic-ai/mcpb");

getMcpConfigForManifest({
  manifest: require(`${extensionPath}/manifest.json`),
  extensionPath,
  systemDirs: {},
  userConfig: JSON.parse(answers),
  pathSeparator: "/",
}).then((settings) => console.log(JSON.stringify(settings)));
