<platform version="4.1">
  <zone id="world" routing="None">
    <cluster id="t" prefix="t" radical="0-5" bw="1MBps" topology="TORUS" topo_parameters="3,2" limiter_link="1MBps"/>
    <cluster id="f" prefix="f" radical="0-3" bw="1MBps" topology="FAT_TREE" topo_parameters="2;2,2;1,2;1,2"/>
    <cluster id="d" prefix="d" radical="0-7" bw="1MBps" topology="DRAGONFLY" topo_parameters="2,1;2,2;2,1;1"/>
  </zone>
</platform>
