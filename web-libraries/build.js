// Writes the bundle, and the licences of all packages in it, to the folder given or else into the Python package.
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

const folder = process.argv[2] ?? "../engine/offlens/report/page/vendor";
mkdirSync(folder, { recursive: true });
const { metafile } = await build({
  entryPoints: ["libraries.js"],
  outdir: folder,
  bundle: true,
  minify: true,
  globalName: "libraries",
  legalComments: "none",
  metafile: true,
});

const roots = Object.keys(metafile.inputs).flatMap((path) => path.match(/.*node_modules\/(@[^/]+\/)?[^/]+/)?.[0] ?? []);
const notices = [...new Set(roots)].sort().map((root) => {
  const { name, version } = JSON.parse(readFileSync(`${root}/package.json`));
  const licence = readdirSync(root).find((file) => /^licen[cs]e/i.test(file));
  return `${name} ${version}\n\n${readFileSync(`${root}/${licence}`, "utf8").trim()}\n`;
});
writeFileSync(`${folder}/LICENSES.txt`, notices.join(`\n${"=".repeat(78)}\n\n`));
