export * from "d3-dsv";
