/** Shows the server's HTML pages in a panel whose rows lead to the source. */
import * as path from "node:path";
import * as vscode from "vscode";

export class Reports {
  private readonly panels = new Map<string, vscode.WebviewPanel>();

  async show(page: vscode.Uri): Promise<void> {
    const html = new TextDecoder().decode(await vscode.workspace.fs.readFile(page));
    const panel = this.panels.get(page.path) ?? this.create(page);
    panel.webview.html = html;
    panel.reveal();
  }

  private create(page: vscode.Uri): vscode.WebviewPanel {
    const options = { enableScripts: true, retainContextWhenHidden: true, localResourceRoots: [] };
    const title = `offlens ${path.basename(page.path, ".html")}`;
    const panel = vscode.window.createWebviewPanel("offlens.report", title, vscode.ViewColumn.Active, options);
    panel.webview.onDidReceiveMessage(openSource);
    panel.onDidDispose(() => this.panels.delete(page.path));
    this.panels.set(page.path, panel);
    return panel;
  }
}

async function openSource({ type, file, line }: Record<string, unknown>): Promise<void> {
  if (type !== "openSource" || typeof file !== "string" || typeof line !== "number") return;
  const start = new vscode.Position(Math.max(line - 1, 0), 0);
  const options = { selection: new vscode.Range(start, start), viewColumn: vscode.ViewColumn.Beside };
  await vscode.commands.executeCommand("vscode.open", vscode.Uri.file(file), options);
}
