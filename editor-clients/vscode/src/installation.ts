/** Finds `offlens-lsp` on the machine that holds the workspace, or installs it there. */
import { execFile } from "node:child_process";
import { constants } from "node:fs";
import { access, mkdir, readdir } from "node:fs/promises";
import { homedir } from "node:os";
import * as path from "node:path";
import { promisify } from "node:util";
import * as vscode from "vscode";

const NAME = "offlens-lsp";
const PYTHONS = ["python3", "python3.14", "python3.13", "python3.12", "python3.11"];
const run = promisify(execFile);

function succeeds(work: Promise<unknown>): Promise<boolean> {
  return work.then(
    () => true,
    () => false,
  );
}

async function first<T>(items: T[], works: (item: T) => Promise<unknown>): Promise<T | undefined> {
  for (const item of items) {
    if (await succeeds(works(item))) return item;
  }
  return undefined;
}

/** A relative entry of PATH would lead into the workspace, which may not be trusted. */
function onPath(name: string): string[] {
  const folders = [...(process.env.PATH ?? "").split(path.delimiter), path.join(homedir(), ".local", "bin")];
  return folders.filter(path.isAbsolute).map((folder) => path.join(folder, name));
}

function environment(context: vscode.ExtensionContext): string {
  return path.join(context.globalStorageUri.fsPath, `server-${context.extension.packageJSON.version}`);
}

export async function findServer(context: vscode.ExtensionContext): Promise<string | undefined> {
  const executable = (file: string) => access(file, constants.X_OK);
  const named = vscode.workspace.getConfiguration("offlens").get<string>("serverPath");
  if (!named) return first([...onPath(NAME), path.join(environment(context), "bin", NAME)], executable);
  const base = (vscode.workspace.isTrusted && vscode.workspace.workspaceFolders?.[0]?.uri.fsPath) || homedir();
  const file = path.resolve(base, named.replace(/^~(?=\/)/, homedir()));
  const found = await first(named.includes("/") ? [file] : onPath(named), executable);
  if (!found) throw new Error(`There is no program ${named}. Correct the setting offlens.serverPath, or clear it.`);
  return found;
}

export async function installServer(context: vscode.ExtensionContext, output: vscode.OutputChannel): Promise<void> {
  const folder = environment(context);
  const cwd = context.globalStorageUri.fsPath;
  await mkdir(cwd, { recursive: true });
  const isRecent = (python: string) => run(python, ["-c", "import sys; assert sys.version_info >= (3, 11)"], { cwd });
  const python = await first(PYTHONS.flatMap(onPath), isRecent);
  if (!python) throw new Error("The server needs Python 3.11 or later. Install it, and try again.");
  const bundled = context.asAbsolutePath("dist");
  const wheels = (await readdir(bundled))
    .filter((name) => name.endsWith(".whl"))
    .map((name) => path.join(bundled, name));
  const steps: [string, string[]][] = [
    [python, ["-m", "venv", "--clear", folder]],
    [path.join(folder, "bin", "python"), ["-m", "pip", "install", ...wheels]],
  ];
  const options = { location: vscode.ProgressLocation.Notification, title: "Installing offlens", cancellable: true };
  await vscode.window.withProgress(options, async (_, cancellation) => {
    const stop = new AbortController();
    cancellation.onCancellationRequested(() => stop.abort());
    context.subscriptions.push({ dispose: () => stop.abort() });
    for (const [program, words] of steps) {
      const step = run(program, words, { cwd, signal: stop.signal });
      for (const stream of [step.child.stdout, step.child.stderr]) stream?.on("data", (text) => output.append(text));
      if (await succeeds(step)) continue;
      if (stop.signal.aborted) throw new Error("The installation was cancelled.");
      output.show();
      throw new Error(`\`python ${words.slice(0, 2).join(" ")}\` failed. Mend what the output says, and try again.`);
    }
  });
}
