<?xml version="1.0" encoding="UTF-8"?>
<!-- For Fast DDS: a process that starts later can miss the answer to its first call, and by default would then wait 3 s
     for this one's next. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <participant profile_name="lanekeep_nodes" is_default_profile="true">
    <rtps>
      <builtin>
        <discovery_config>
          <initialAnnouncements><count>40</count></initialAnnouncements>
        </discovery_config>
      </builtin>
    </rtps>
  </participant>
</profiles>
