<?xml version='1.0'?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1">
  <zone id="world" routing="Floyd">
    <cluster id="left" prefix="left-" suffix="" radical="1-3" speed="1Gf" bw="1MBps" lat="1us" bb_bw="2MBps" bb_lat="1us"/>
    <zone id="middle" routing="Full">
      <host id="west" speed="1Gf" core="4"/>
      <host id="east" speed="1Gf"/>
      <link id="slow" bandwidth="6MBps" latency="1us"/>
      <link id="quick" bandwidth="7MBps" latency="1us"/>
      <route src="west" dst="east"><link_ctn id="slow"/></route>
      <bypassRoute src="west" dst="east"><link_ctn id="quick"/></bypassRoute>
    </zone>
    <zone id="right" routing="Cluster">
      <host id="lone" speed="1Gf"/>
      <link id="own" bandwidth="5MBps" latency="1us" sharing_policy="SPLITDUPLEX"/>
      <host_link id="lone" up="own_UP" down="own_DOWN"/>
      <cabinet id="rack" prefix="rack-" suffix="" radical="1-2" speed="1Gf" bw="3MBps" lat="1us"/>
      <router id="door"/>
      <backbone id="spine" bandwidth="4MBps" latency="1us"/>
    </zone>
    <link id="first" bandwidth="10MBps" latency="1us" sharing_policy="SPLITDUPLEX"/>
    <link id="second" bandwidth="11MBps" latency="1us"/>
    <link id="direct" bandwidth="12MBps" latency="1us"/>
    <zoneRoute src="left" dst="middle" gw_src="left-left_router" gw_dst="east"><link_ctn id="first" direction="UP"/></zoneRoute>
    <zoneRoute src="middle" dst="right" gw_src="west" gw_dst="door"><link_ctn id="second"/></zoneRoute>
    <bypassZoneRoute src="right" dst="left" gw_src="door" gw_dst="left-left_router"><link_ctn id="direct"/></bypassZoneRoute>
  </zone>
</platform>
