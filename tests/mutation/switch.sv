
// The switch of one fault: see switches.py. With the fault on, a run ends as hanging after BAIKAL_FAULT_CYCLES.
module fault_switch #(parameter int NUMBER = 0) (input clk, input rst, input differs, output logic on);
  longint unsigned cycles = 0, differences = 0, limit;

  initial begin
    on = $c1("!!getenv((\"BAIKAL_FAULT_\" + std::to_string(", NUMBER, ")).c_str())");
    limit = $c64("atoll(getenv(\"BAIKAL_FAULT_CYCLES\"))");
  end

  always @(posedge clk) begin
    cycles <= cycles + 1;
    if (differs && !rst) differences <= differences + 1;
    if (on && cycles == limit) $c("puts(\"the design hangs\"); fflush(stdout); _Exit(1);");
  end

  final
    $c("if (FILE *log = fopen(getenv(\"BAIKAL_FAULT_LOG\"), \"a\")) {",
       "fprintf(log, \"%07x %llu %llu\\n\", ", NUMBER, ", 0ull + ", differences, ", 0ull + ", cycles, "); fclose(log); }");
endmodule
