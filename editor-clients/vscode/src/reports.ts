/** Shows the server's HTML pages in a panel whose rows lead to the source, and whose sliders ask the model. */
import * as vscode from "vscode";

interface Report {
  readonly panel: vscode.WebviewPanel;
  address: URL;
}

export class Reports {
  private readonly reports = new Map<string, Report>();

  /** The fragment of the address names the page. */
  async show(address: URL): Promise<void> {
    const html = await (await fetch(address)).text();
    const name = address.hash.slice(1);
    const report = this.reports.get(name) ?? this.create(name, address);
    report.address = address;
    report.panel.webview.html = ""; // a page that is the same as before would not start again
    report.panel.webview.html = html;
    report.panel.reveal();
  }

  private create(name: string, address: URL): Report {
    const options = { enableScripts: true, retainContextWhenHidden: true, localResourceRoots: [] };
    const panel = vscode.window.createWebviewPanel(
      "offlens.report",
      `offlens ${name}`,
      vscode.ViewColumn.Active,
      options,
    );
    const report = { panel, address };
    panel.webview.onDidReceiveMessage(openSource);
    panel.webview.onDidReceiveMessage((message) => remodel(report, message));
    panel.onDidDispose(() => this.reports.delete(name));
    this.reports.set(name, report);
    return report;
  }
}

/** In a remote window only the extension is on the server's machine, so it asks for the page. */
async function remodel({ panel, address }: Report, { type, body }: Record<string, unknown>): Promise<void> {
  if (type !== "remodel" || typeof body !== "string") return;
  const answer = await fetch(new URL("remodel", address), { method: "POST", body })
    .then(async (response) => ({ ok: response.ok, text: await response.text() }))
    .catch(() => ({ ok: false }));
  await panel.webview.postMessage({ type: "remodeled", ...answer });
}

async function openSource({ type, file, line }: Record<string, unknown>): Promise<void> {
  if (type !== "openSource" || typeof file !== "string" || typeof line !== "number") return;
  const start = new vscode.Position(Math.max(line - 1, 0), 0);
  const options = { selection: new vscode.Range(start, start), viewColumn: vscode.ViewColumn.Beside };
  await vscode.commands.executeCommand("vscode.open", vscode.Uri.file(file), options);
}
