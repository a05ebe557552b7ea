// Prints the command that a host runs for an unpacked extension, worked out by the official library.
// Arguments: the library's file, the extension's folder, and the user's settings as JSON.

import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";

const [library, extensionPath, settings] = process.argv.slice(2);
const { getMcpConfigForManifest } = await import(pathToFileURL(library));
const manifest = JSON.parse(readFileSync(`${extensionPath}/manifest.json`, "utf8"));
const options = { manifest, extensionPath, systemDirs: {}, userConfig: JSON.parse(settings), pathSeparator: "/" };
console.log(JSON.stringify(await getMcpConfigForManifest(options)));
