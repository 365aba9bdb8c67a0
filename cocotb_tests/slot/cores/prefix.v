// The running sums of four numbers, with the ports that Vitis HLS gives a core. It never answers an event that ends
// with all ones.
module prefix (
    ap_clk, ap_rst_n, ap_start, ap_idle,
    numbers_TDATA, numbers_TVALID, numbers_TREADY, sums_TDATA, sums_TVALID, sums_TREADY
);
  parameter BITS = 64;
  input ap_clk, ap_rst_n, ap_start;
  output ap_idle;
  input [BITS-1:0] numbers_TDATA;
  input numbers_TVALID;
  output numbers_TREADY;
  output reg [4*BITS-1:0] sums_TDATA;
  output reg sums_TVALID;
  input sums_TREADY;

  reg [1:0] taken;
  wire [BITS-1:0] sum = numbers_TDATA + (taken == 0 ? 0 : sums_TDATA[3*BITS+:BITS]);
  assign numbers_TREADY = ap_start && !sums_TVALID;
  assign ap_idle = taken == 0;

  always @(posedge ap_clk)
    if (!ap_rst_n) begin
      taken <= 0;
      sums_TVALID <= 0;
    end else if (numbers_TVALID && numbers_TREADY) begin
      taken <= taken + 1;
      sums_TDATA <= {sum, sums_TDATA[4*BITS-1:BITS]};
      sums_TVALID <= taken == 3 && !(&numbers_TDATA);
    end else if (sums_TREADY) sums_TVALID <= 0;
endmodule
