// What the page uses of its libraries. The interpreter lets Vega run where `eval` is forbidden.
import "tabulator-tables/dist/css/tabulator_simple.css";
import {
  DataTreeModule,
  FilterModule,
  FormatModule,
  FrozenColumnsModule,
  InteractionModule,
  ResizeColumnsModule,
  ResizeTableModule,
  SelectRowModule,
  SortModule,
  Tabulator,
} from "tabulator-tables";

Tabulator.registerModule([
  DataTreeModule,
  FilterModule,
  FormatModule,
  FrozenColumnsModule,
  InteractionModule,
  ResizeColumnsModule,
  ResizeTableModule,
  SelectRowModule,
  SortModule,
]);

export { Tabulator };
export { parse, View } from "vega";
export { expressionInterpreter } from "vega-interpreter";
