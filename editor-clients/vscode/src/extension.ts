/** Starts the server and passes commands on to it. All that offlens decides is decided there. */
import * as vscode from "vscode";
import * as lsp from "vscode-languageclient/node";
import { SHOW_HOVER, createClient, preferences, showHover } from "./client";
import { findServer, installServer } from "./installation";
import { Previews, SCHEME } from "./previews";
import * as protocol from "./protocol";
import { Regions } from "./regions";
import { Reports } from "./reports";
import { StatusBar } from "./statusBar";

class Extension {
  private readonly output = vscode.window.createOutputChannel("offlens", { log: true });
  private readonly statusBar = new StatusBar();
  private readonly regions = new Regions();
  private readonly previews = new Previews();
  private readonly reports = new Reports();
  private readonly commands = new Set<string>();
  private client: Promise<lsp.LanguageClient | undefined> = Promise.resolve(undefined);
  private regionsAsked = 0;

  constructor(private readonly context: vscode.ExtensionContext) {
    this.register("offlens.showOutput", () => this.output.show());
    this.register("offlens.restartServer", () => this.restart());
    this.register("offlens.installServer", () => this.restart(() => installServer(context, this.output)));
    this.register("offlens.applyPreview", () => this.previews.answer(true));
    this.register("offlens.discardPreview", () => this.previews.answer(false));
    this.register(SHOW_HOVER, showHover);
    this.forward(context.extension.packageJSON.contributes.commands.map((each: vscode.Command) => each.command));
    context.subscriptions.push(
      this.output,
      this.statusBar,
      this.regions,
      vscode.workspace.registerTextDocumentContentProvider(SCHEME, this.previews),
      vscode.workspace.onDidGrantWorkspaceTrust(() => this.restart()),
      vscode.workspace.onDidChangeConfiguration((change) => this.reconfigure(change)),
    );
    void this.restart();
  }

  private register(name: string, handler: (...values: never[]) => unknown): void {
    if (this.commands.has(name)) return;
    this.commands.add(name);
    this.context.subscriptions.push(vscode.commands.registerCommand(name, handler as () => unknown));
  }

  private forward(names: string[]): void {
    for (const name of names) this.register(name, (...values: unknown[]) => this.execute(name, values));
  }

  /** A menu passes the row that has the focus, which is no argument for the server. */
  private async execute(command: string, given: unknown[]): Promise<void> {
    const client = (await this.client) ?? (await this.restart());
    const values = given.filter((value) => value !== undefined && !(value instanceof Object && "project" in value));
    const file = vscode.window.activeTextEditor?.document.uri;
    const last = values.at(-1);
    if (file?.scheme === "file" && !(last instanceof Object && "uri" in last)) values.push({ uri: file.toString() });
    await client?.sendRequest(lsp.ExecuteCommandRequest.type, { command, arguments: values });
  }

  private async reconfigure(change: vscode.ConfigurationChangeEvent): Promise<void> {
    if (change.affectsConfiguration("offlens.serverPath")) {
      await this.restart();
    } else if (change.affectsConfiguration("offlens")) {
      const settings = { offlens: preferences() };
      await (await this.client)?.sendNotification(lsp.DidChangeConfigurationNotification.type, { settings });
    }
  }

  async stop(): Promise<void> {
    const client = await this.client;
    await client?.dispose().catch((error) => this.output.error(error));
  }

  private restart(prepare?: () => Promise<void>): Promise<lsp.LanguageClient | undefined> {
    this.client = this.stop()
      .then(() => this.start(prepare))
      .catch((error: Error) => void vscode.window.showErrorMessage(`offlens: ${error.message}`));
    return this.client;
  }

  private async start(prepare?: () => Promise<void>): Promise<lsp.LanguageClient | undefined> {
    this.statusBar.clear();
    if (process.platform !== "linux") {
      throw new Error("The server runs on Linux. Open the project through WSL, a container or SSH.");
    }
    await prepare?.();
    const command = await findServer(this.context);
    if (!command) return void this.offerToInstall();
    const client = createClient(command, this.output, this.reports);
    client.onRequest(protocol.preview, (preview) => this.previews.confirm(preview));
    client.onNotification(protocol.status, (status) => {
      this.statusBar.show(status);
      void this.listRegions(client);
    });
    await client.start();
    this.forward(client.initializeResult?.capabilities.executeCommandProvider?.commands ?? []);
    return client;
  }

  private async listRegions(client: lsp.LanguageClient): Promise<void> {
    const turn = ++this.regionsAsked;
    const projects = await client.sendRequest(protocol.regions, {}).catch(() => []);
    if (turn === this.regionsAsked) this.regions.show(projects);
  }

  private async offerToInstall(): Promise<void> {
    const message = "offlens needs its server, offlens-lsp. Install it with pip, into the extension's own folder?";
    const answer = await vscode.window.showInformationMessage(message, "Install", "Name Its Path");
    if (answer === "Install") await vscode.commands.executeCommand("offlens.installServer");
    else if (answer) await vscode.commands.executeCommand("workbench.action.openSettings", "offlens.serverPath");
  }
}

let extension: Extension | undefined;

export function activate(context: vscode.ExtensionContext): void {
  extension = new Extension(context);
}

export function deactivate(): Promise<void> | undefined {
  return extension?.stop();
}
