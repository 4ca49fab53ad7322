<?xml version="1.0" encoding="UTF-8"?>
<!-- For Fast DDS: as dds_nodes.xml, with shared memory that holds several large frames. docs/carla.md says why. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>lanekeep_memory</transport_id>
      <type>SHM</type>
      <segment_size>33554432</segment_size>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="lanekeep_large" is_default_profile="true">
    <rtps>
      <builtin>
        <discovery_config>
          <initialAnnouncements><count>40</count></initialAnnouncements>
        </discovery_config>
      </builtin>
      <userTransports><transport_id>lanekeep_memory</transport_id></userTransports>
    </rtps>
  </participant>
</profiles>
