// Makes offlens.vsix. It holds the server's wheel too, so that the extension can install a server of its own version.
import { execFileSync } from "node:child_process";
import { copyFileSync, readFileSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { createVSIX } from "@vscode/vsce";
import { build } from "esbuild";

rmSync("dist", { recursive: true, force: true });
const { metafile } = await build({
  entryPoints: ["src/extension.ts"],
  outdir: "dist",
  bundle: true,
  minify: true,
  metafile: true,
  platform: "node",
  external: ["vscode"],
});

const packages = new Set(Object.keys(metafile.inputs).flatMap((file) => file.match(/^.*node_modules\/[^/]+/) ?? []));
const notices = [...packages].map((folder) => {
  const licence = readdirSync(folder).find((name) => /^licen[cs]e/i.test(name));
  return `${folder.split("/").at(-1)}\n\n${readFileSync(`${folder}/${licence}`, "utf8")}`;
});
writeFileSync("dist/third-party-licences.txt", notices.join("\n\n"));
copyFileSync("../../LICENSE", "dist/LICENSE");
copyFileSync("../../docs/offlens-toml.schema.json", "dist/offlens-toml.schema.json");
execFileSync("python3", ["-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir=dist", "../.."], {
  stdio: "inherit",
});
await createVSIX({ packagePath: "offlens.vsix", dependencies: false, allowMissingRepository: true, skipLicense: true });
