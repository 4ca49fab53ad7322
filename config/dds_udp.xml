<?xml version="1.0" encoding="UTF-8"?>
<!-- For Fast DDS: as dds_nodes.xml, and messages come over UDP only. lanekeep_nodes/discovery.py says why. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <participant profile_name="lanekeep_udp" is_default_profile="true">
    <rtps>
      <builtin>
        <discovery_config>
          <initialAnnouncements><count>40</count></initialAnnouncements>
        </discovery_config>
      </builtin>
      <defaultUnicastLocatorList>
        <locator><udpv4/></locator>
      </defaultUnicastLocatorList>
    </rtps>
  </participant>
</profiles>
