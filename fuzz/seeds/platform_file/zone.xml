<?xml version='1.0'?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1">
  <config><prop id="network/model" value="CM02"/></config>
  <zone id="z" routing="Floyd">
    <host id="a" speed="1Gf"/><host id="b" speed="1Gf"/><router id="r"/>
    <link id="l" bandwidth="1Gbps" latency="50us" sharing_policy="SPLITDUPLEX"/>
    <link id="m" bandwidth="1e3MiBps" sharing_policy="FATPIPE"/>
    <route src="a" dst="r"><link_ctn id="l" direction="UP"/></route>
    <route src="r" dst="b" symmetrical="YES"><link_ctn id="m"/></route>
  </zone>
</platform>
