<platform version="4.1">
  <cluster id="c" prefix="n" suffix=".lab" radical="1-2,5" speed="1Gf" bw="1Gbps" lat="50us"
           bb_bw="2Gbps" bb_lat="1ms"/>
</platform>
